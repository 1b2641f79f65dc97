#include "core/error.hpp"

#include "core/control_codes.hpp"

namespace halfpixel {

Error Error::remedy(std::string_view advice) const { return {kind_, text("{}; {}", message_, advice)}; }

// Whatever a message cites of a file passes through here, on gaining the file's name.
Error Error::within(std::string_view place) const {
  return {kind_, without_control_codes(text("{}: {}", place, message_))};
}

}  // namespace halfpixel

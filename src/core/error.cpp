#include "core/error.hpp"

namespace halfpixel {

Error Error::remedy(std::string_view advice) const { return {kind_, text("{}; {}", message_, advice)}; }

Error Error::within(std::string_view place) const { return {kind_, text("{}: {}", place, message_)}; }

}  // namespace halfpixel

#include <unistd.h>

#include "platform/system.hpp"

namespace halfpixel::platform {

int process_id() { return getpid(); }

}  // namespace halfpixel::platform

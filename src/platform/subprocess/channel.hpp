// A worker's own end of the socket that worker.hpp describes. These wait for as long as it takes.
#pragma once

#include <span>

namespace halfpixel {

// Each is false if the channel closes before all the bytes have passed.
bool send_to_parent(std::span<const char> bytes);
bool receive_from_parent(std::span<char> bytes);

}  // namespace halfpixel

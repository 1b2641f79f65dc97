#include "platform/subprocess/channel.hpp"

#include <sys/socket.h>

namespace halfpixel {
namespace {

// No signal is handled, but being stopped and continued can cut a transfer short.
template <class Transfer, class Byte>
bool transfer(const Transfer& some, std::span<Byte> bytes) {
  constexpr int kChannel = 3;
  while (!bytes.empty()) {
    const ssize_t count = some(kChannel, bytes.data(), bytes.size(), 0);
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace

bool send_to_parent(std::span<const char> bytes) { return transfer(send, bytes); }

bool receive_from_parent(std::span<char> bytes) { return transfer(recv, bytes); }

}  // namespace halfpixel

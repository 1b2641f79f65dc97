#include <exception>
#include <new>
#include <optional>

#include "arguments.hpp"
#include "messages.hpp"

int main(int argc, char** argv) {
  using namespace halfpixel::cli;
  try {
    const std::optional<Arguments> arguments = parse_arguments(argc, argv);
    return arguments ? arguments->command(*arguments) : kDone;
  } catch (const UsageError& error) {
    complain(error.what());
    return kWrongUsage;
  } catch (const halfpixel::Error& error) {
    complain(error.what());
    return error.kind() == halfpixel::ErrorKind::kUnsupported ? kLacking : kBadInput;
  } catch (const std::bad_alloc&) {
    complain("out of memory; try a smaller input");
    return kBadInput;
  } catch (const std::exception& error) {
    complain(error.what());
    return kBadInput;
  }
}

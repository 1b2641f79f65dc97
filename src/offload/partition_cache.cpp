#include "offload/partition_cache.hpp"

#include <algorithm>

#include "core/digest.hpp"
#include "core/error.hpp"
#include "offload/files.hpp"
#include "platform/paths.hpp"

namespace halfpixel {
namespace {

constexpr std::string_view kFormat = "halfpixel partition 1";

std::string_view take_line(std::string_view& rest) {
  const std::string_view line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  return line;
}

}  // namespace

std::string digest(std::string_view bytes) { return to_hex(digest_of(bytes)); }

CacheEntry::CacheEntry(const std::filesystem::path& folder, std::string_view target, std::string_view onnx)
    : identity_(text("{}/{}", target, digest(onnx))), path_(folder / (identity_ + ".partition")) {}

std::optional<CompiledBytes> CacheEntry::read() const {
  if (std::error_code ignored; !std::filesystem::exists(path_, ignored)) return std::nullopt;
  const std::string content = read_whole(path_);
  std::string_view rest = content;
  const std::string_view stated = take_line(rest);
  if (stated != digest(rest) || take_line(rest) != kFormat || take_line(rest) != identity_) {
    throw invalid("{} is damaged", platform::to_text(path_));
  }
  return CompiledBytes{std::string(take_line(rest)), take_line(rest) == "checked", std::string(rest)};
}

void CacheEntry::write(const CompiledBytes& compiled) const {
  const std::string rest = text("{}\n{}\n{}\n{}\n{}", kFormat, identity_, compiled.compiler_version,
                                compiled.is_checked ? "checked" : "unchecked", compiled.bytes);
  write_whole(path_, text("{}\n{}", digest(rest), rest));
}

}  // namespace halfpixel

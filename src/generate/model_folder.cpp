#include "generate/model_folder.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/file.hpp"
#include "platform/paths.hpp"

namespace halfpixel::generate {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Keys = std::initializer_list<const char*>;

constexpr std::string_view kMerged = "decoder_model_merged";
constexpr std::string_view kWithPast = "decoder_with_past_model";
constexpr std::string_view kWithoutPast = "decoder_model";

// Null if there is no such file.
Json read_json(const fs::path& path) {
  if (!is_file(path)) return {};
  try {
    const FileBytes file = FileBytes::read(path);
    const std::string_view content(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
    Json json = Json::parse(content, nullptr, /*allow_exceptions=*/false);
    if (!json.is_object()) throw invalid("the file is not a JSON object").remedy("download or export the model again");
    return json;
  } catch (const Error& error) {
    throw error.within(platform::to_text(path));
  }
}

// Null if the object lacks it.
const Json* member(const Json* json, const char* key) {
  const auto* object = json != nullptr ? json->get_ptr<const Json::object_t*>() : nullptr;
  if (object == nullptr) return nullptr;
  const auto found = object->find(key);
  return found == object->end() || found->second.is_null() ? nullptr : &found->second;
}

// The three files of settings, which overlap. The first to give a setting decides it.
class Settings {
 public:
  explicit Settings(const fs::path& folder)
      : genai_(read_json(folder / "genai_config.json")),
        generation_(read_json(folder / "generation_config.json")),
        config_(read_json(folder / "config.json")) {}

  // Empty unless onnxruntime-genai's settings name it.
  fs::path file_of(const char* part) const {
    const Json* name = member(member(member(&genai_, "model"), part), "filename");
    if (name == nullptr || !name->is_string()) return {};
    const fs::path path = platform::to_path(*name->get_ptr<const std::string*>()).lexically_normal();
    if (path.empty() || path.has_root_path() || *path.begin() == "..")
      throw invalid("genai_config.json names a {} outside the folder", part).remedy("give that file's own path");
    return path;
  }

  // A number, or a list of them.
  std::vector<Token> numbers(Keys keys) const {
    const Json* model = member(&genai_, "model");
    for (const Json* place :
         {model, member(model, "decoder"), &generation_, &config_, member(&config_, "text_config")}) {
      for (const char* key : keys) {
        if (const Json* value = member(place, key)) return as_numbers(*value, key);
      }
    }
    return {};
  }

  std::optional<Token> number(Keys keys) const {
    const std::vector<Token> all = numbers(keys);
    return all.empty() ? std::nullopt : std::optional(all[0]);
  }

 private:
  // Exporters write -1 for a setting that a model does not have.
  static std::vector<Token> as_numbers(const Json& value, const char* key) {
    const auto* list = value.get_ptr<const Json::array_t*>();
    std::vector<Token> numbers;
    for (const Json& item : list != nullptr ? std::span(*list) : std::span(&value, 1)) {
      if (!item.is_number_integer()) throw invalid("its setting {} is not a whole number", quote(key));
      const auto* natural = item.get_ptr<const Json::number_unsigned_t*>();
      if (natural != nullptr) numbers.push_back(static_cast<Token>(std::min<uint64_t>(*natural, INT32_MAX)));
    }
    return numbers;
  }

  Json genai_;
  Json generation_;
  Json config_;
};

// The hub keeps a model's ONNX files in onnx/, below its settings.
fs::path settings_folder(const fs::path& folder) {
  std::error_code ignored;
  const fs::path whole = fs::absolute(folder / "", ignored).lexically_normal().parent_path();
  return whole.filename() == "onnx" && !is_file(folder / "config.json") ? whole.parent_path() : folder;
}

fs::path find_decoder(const fs::path& folder) {
  for (const fs::path& place : {folder, folder / "onnx"}) {
    for (const std::string_view stem : {kMerged, kWithPast, kWithoutPast, std::string_view("model")}) {
      if (const fs::path file = place / text("{}.onnx", stem); is_file(file)) return file;
    }
  }
  throw invalid("the folder has no genai_config.json, model.onnx or decoder_model.onnx")
      .remedy("give the path of the decoder's ONNX file, or export the model to ONNX");
}

// The files of one export share an ending, such as "_quantized.onnx".
void find_siblings(ModelFolder& found) {
  const std::string name = platform::to_text(found.decoder.filename());
  for (const std::string_view stem : {kMerged, kWithPast, kWithoutPast}) {
    if (!name.starts_with(stem)) continue;
    const auto sibling = [&](std::string_view other) {
      for (const std::string& ending : {name.substr(stem.size()), std::string(".onnx")}) {
        const fs::path file = found.decoder.parent_path() / platform::to_path(text("{}{}", other, ending));
        if (is_file(file)) return file;
      }
      return fs::path();
    };
    if (found.encoder.empty()) found.encoder = sibling("encoder_model");
    found.takes_single_tokens = stem == kWithPast;
    if (stem == kWithPast) found.prompt_decoder = sibling(kWithoutPast);
    return;
  }
}

ModelFolder read_folder(const fs::path& path) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  const fs::path folder = is_folder ? path : path.has_parent_path() ? path.parent_path() : ".";
  const fs::path home = settings_folder(folder);
  const Settings settings(home);

  ModelFolder found;
  const fs::path named = settings.file_of("decoder");
  found.decoder = !is_folder ? path : named.empty() ? find_decoder(folder) : home / named;
  if (const fs::path encoder = settings.file_of("encoder"); !encoder.empty()) found.encoder = home / encoder;
  find_siblings(found);

  found.context = settings.number({"context_length", "max_target_positions", "max_position_embeddings", "n_positions"});
  if (found.context == 0) found.context.reset();
  found.head_size = settings.number({"head_size", "head_dim"});
  found.vocabulary = settings.number({"vocab_size"});
  found.decoder_start = settings.number({"decoder_start_token_id"});
  found.stop = settings.numbers({"eos_token_id"});
  found.suppressed = settings.numbers({"suppress_tokens"});
  found.suppressed_first = settings.numbers({"begin_suppress_tokens"});
  return found;
}

}  // namespace

ModelFolder read_model_folder(const fs::path& path) {
  try {
    return read_folder(path);
  } catch (const Error& error) {
    throw error.within(platform::to_text(path));
  }
}

}  // namespace halfpixel::generate

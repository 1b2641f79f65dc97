#include "formats/paddle/files.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/file.hpp"
#include "formats/paddle/import.hpp"
#include "formats/paddle/lite.hpp"
#include "ops/axes.hpp"
#include "platform/paths.hpp"

namespace halfpixel {
namespace fs = std::filesystem;

namespace paddle {
namespace {

constexpr std::string_view kUseItsOwn = "give the parameters that were exported with this program";
constexpr std::string_view kPutThemThere = "put them there, or name them with --params (`params` in Python and C++)";
constexpr std::string_view kNaiveParameters = "param.nb";

// A record has no name: two versions around its sequence lengths, a TensorDesc, and the elements.
Tensor read_record(const FileBytes& file, Cursor& cursor) {
  const auto expect_version = [&] {
    if (cursor.integer(4) == 0) return;
    throw invalid("is not a tensor as Paddle exports it")
        .remedy("give an inference model's .pdiparams, not a checkpoint's .pdparams, and the one of this program");
  };
  expect_version();
  for (uint64_t levels = cursor.integer(8); levels > 0; --levels) cursor.bytes(cursor.integer(8));
  expect_version();
  const TensorType type = stored_type(read_tensor_desc(cursor.bytes(cursor.integer(4))));
  return file.tensor(type, std::as_bytes(std::span(cursor.bytes(type.byte_size()))));
}

// Types are not compared, since quantisers store integers under a declaration of floats.
Tensor read_parameter(const Program& program, const std::string& name, const FileBytes& file, Cursor& cursor) {
  try {
    if (cursor.left() == 0) throw invalid("is missing").remedy(kUseItsOwn);
    const Tensor tensor = read_record(file, cursor);
    const auto declared = program.declared.find(name);
    if (declared == program.declared.end()) return tensor;
    const Shape& shape = declared->second.shape;
    const bool are_scalars = shape.size() <= 1 && shape.element_count() == 1 && tensor.size() == 1;
    if (are_scalars || std::ranges::equal(shape, tensor.shape(), compatible)) return tensor;
    throw invalid("has shape {}, but the program declares {}", tensor.shape(), shape).remedy(kUseItsOwn);
  } catch (const Error& error) {
    throw error.within(text("parameter {}", quote(name)));
  }
}

void expect_end(const Cursor& cursor) {
  if (cursor.left() == 0) return;
  throw invalid("has {} bytes more than the program's parameters take", cursor.left()).remedy(kUseItsOwn);
}

// The records are in the order of their names.
void read_combined(Program& program, const FileBytes& file) {
  Cursor cursor(content_of(file));
  for (auto& [name, tensor] : program.parameters) tensor = read_parameter(program, name, file, cursor);
  expect_end(cursor);
}

// From the one file of them all, as ModelFiles::weights finds it.
void read_together(Program& program, ModelFiles& files, std::string_view name, const fs::path& elsewhere = {}) {
  try {
    const FileBytes& file = files.weights(name, elsewhere);
    if (program.container == Container::kLite) return read_naive_parameters(program, file, content_of(file));
    read_combined(program, file);
  } catch (const Error& error) {
    throw error.within(platform::to_text(elsewhere.empty() ? files.place(name) : elsewhere));
  }
}

// Each is in a file of its own name.
void read_separate(Program& program, ModelFiles& files) {
  for (auto& [name, tensor] : program.parameters) {
    try {
      const FileBytes& file = files.named(name);
      Cursor cursor(content_of(file));
      tensor = read_parameter(program, name, file, cursor);
      expect_end(cursor);
    } catch (const Error& error) {
      throw error.within(text("the parameter file {}", quote(name)));
    }
  }
}

Error missing(const ModelFiles& files, std::string_view what) {
  return invalid("its parameters are missing: {}", what).remedy(files.is_on_disk() ? kPutThemThere : kGiveAllFiles);
}

void find_and_read(Program& program, ModelFiles& files, const std::string& usual) {
  for (const std::string_view name : {usual.c_str(), "__params__", "params"}) {
    if (files.has(name)) return read_together(program, files, name);
  }
  const auto is_there = [&](const auto& parameter) { return files.has(parameter.first); };
  if (std::ranges::any_of(program.parameters, is_there)) return read_separate(program, files);
  if (files.has_weights(usual)) return read_together(program, files, usual);
  const fs::path folder = files.place(usual).parent_path();
  throw missing(files,
                text("{} has no {}, no \"__params__\" and no file for each, such as {}",
                     files.is_on_disk() ? quote(folder.empty() ? "." : platform::to_text(folder)) : "what was given",
                     quote(usual), quote(program.parameters.begin()->first)));
}

}  // namespace

void read_parameters(Program& program, ModelFiles& files, const fs::path& named) {
  std::error_code ignored;
  const bool names_a_folder = !named.empty() && fs::is_directory(named, ignored);
  if (names_a_folder) files.look_in(named);
  const bool is_lite = program.container == Container::kLite;
  const std::string usual =
      is_lite ? std::string(kNaiveParameters)
              : platform::to_text(platform::to_path(files.own_name()).replace_extension(".pdiparams"));
  if (!named.empty() && !names_a_folder) return read_together(program, files, usual, named);
  if (is_lite) {
    if (!files.has_weights(usual))
      throw missing(files, text("there is no {}", quote(platform::to_text(files.place(usual)))));
    return read_together(program, files, usual);
  }
  if (!program.parameters.empty()) find_and_read(program, files, usual);
}

}  // namespace paddle

// One model may be there in several containers, of which Paddle itself prefers the JSON.
fs::path paddle_model_in(const fs::path& folder) {
  std::set<fs::path> programs;
  std::set<fs::path> lite_files;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure); !failure && entry != fs::directory_iterator();
       entry.increment(failure)) {
    const fs::path& path = entry->path();
    if (platform::to_text(path.filename()).starts_with('.') || !is_file(path)) continue;
    if (path.extension() == ".nb" && path.filename() != paddle::kNaiveParameters) lite_files.insert(path);
    if (path.extension() == ".pdmodel" || path.filename() == "__model__" || path.filename() == "model" ||
        (path.extension() == ".json" && paddle::looks_like_pir(paddle::content_of(FileBytes::read(path))))) {
      programs.insert(path);
    }
  }
  if (failure) throw invalid("cannot be read ({})", failure.message()).remedy("check the folder's permissions");
  const std::set<fs::path>& models = programs.empty() ? lite_files : programs;
  if (models.empty()) {
    throw invalid("is a folder with no Paddle model (.pdmodel, __model__, .json or .nb)").remedy("name a model's file");
  }
  if (std::ranges::all_of(models, [&](const fs::path& path) { return path.stem() == models.begin()->stem(); })) {
    return *models.begin();
  }
  std::vector<std::string> names;
  for (const fs::path& path : models) names.push_back(quote(platform::to_text(path.filename())));
  throw invalid("is a folder with several models: {}", join(names)).remedy("name the one to open");
}

}  // namespace halfpixel

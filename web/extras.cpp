// What the npm package needs beyond the C API, in that API's manner. package/layouts.ts has the structs' twins.
#include "api/c_boundary.hpp"
#include "core/text.hpp"

using namespace halfpixel;
using namespace halfpixel::c;

extern "C" {

struct Step {
  const char* name;
  const char* op;
  const char* kernel;
  const int64_t* shape;
  size_t rank;
  int64_t multiply_adds;
  double median_ms;
};

// The file's name for an open dimension, or "".
const char* halfpixel_model_dim_name(const halfpixel_model* model, int32_t is_output, size_t index, size_t axis) {
  const ValueInfo& value = (is_output != 0 ? model->model.outputs() : model->model.inputs())[index];
  return axis < value.dim_names.size() ? value.dim_names[axis].c_str() : "";
}

int32_t halfpixel_session_has_state(const halfpixel_session* session) { return session->session.has_state() ? 1 : 0; }

// It takes inputs as halfpixel_session_run does. The steps last until the next call.
halfpixel_status halfpixel_session_profile(halfpixel_session* session, halfpixel_tensor* const* inputs, int32_t runs,
                                           const Step** steps, size_t* count) {
  static std::vector<StepProfile> found;
  static std::vector<Step> shown;
  return guarded([&] {
    Tensors named = session->inputs;
    for (size_t i = 0; i < named.size(); ++i) {
      if (inputs[i] != nullptr) named[i] = *unwrap(inputs[i]);
    }
    found = session->session.profile(named, runs);
    shown.clear();
    for (const StepProfile& step : found) {
      shown.push_back({step.name.c_str(), step.op.c_str(), step.kernel.c_str(), step.shape.begin(), step.shape.size(),
                       step.multiply_adds, step.median_ms});
    }
    *steps = shown.data();
    *count = shown.size();
  });
}

// With spaces between them. They last until the next call.
const char* halfpixel_recipe_builtin_names(int32_t task) {
  static std::string names;
  names = join(Recipe::builtin_names(static_cast<Task>(task)), " ");
  return names.c_str();
}

// These three change the recipe in place.
halfpixel_status halfpixel_recipe_set_labels(halfpixel_recipe* recipe, const char* const* labels, size_t count) {
  return guarded([&] { recipe->recipe = recipe->recipe.with_labels({labels, labels + count}); });
}

halfpixel_status halfpixel_recipe_set_min_score(halfpixel_recipe* recipe, float score) {
  return guarded([&] { recipe->recipe = recipe->recipe.with_min_score(score); });
}

halfpixel_status halfpixel_recipe_set_max_results(halfpixel_recipe* recipe, int32_t count) {
  return guarded([&] { recipe->recipe = recipe->recipe.with_max_results(count); });
}
}

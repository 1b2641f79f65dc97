// The C API's sessions and backends.
#include <algorithm>
#include <memory>

#include "api/c_boundary.hpp"
#include "core/error.hpp"
#include "platform/paths.hpp"

using namespace halfpixel;
using namespace halfpixel::c;

namespace {

std::function<void(std::string_view)> listener(void (*tell)(void*, const char*), void* user_data) {
  if (tell == nullptr) return nullptr;
  return [=](std::string_view message) { tell(user_data, std::string(message).c_str()); };
}

std::vector<std::string> split_names(std::string_view list) {
  std::vector<std::string> names(1);
  for (const char c : list) {
    if (c == ',') {
      names.emplace_back();
    } else if (c != ' ') {
      names.back() += c;
    }
  }
  return names;
}

void run(halfpixel_session& s, std::span<halfpixel_tensor* const> inputs, std::span<halfpixel_tensor*> outputs) {
  if (inputs.size() != s.inputs.size() || outputs.size() != s.outputs.size()) {
    throw invalid("the model has {} inputs and {} outputs, got {} and {}", s.inputs.size(), s.outputs.size(),
                  inputs.size(), outputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr) s.inputs[i] = *unwrap(inputs[i]);  // The session names one that is missing.
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr) continue;
    if (std::ranges::count(outputs, outputs[i]) > 1) throw invalid("output {} is given twice", i);
    s.outputs[i] = *unwrap(outputs[i]);
  }
  s.session.run_into(s.inputs, s.outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr) outputs[i] = new_handle({});
    *unwrap(outputs[i]) = s.outputs[i];
  }
}

}  // namespace

SessionOptions halfpixel::c::session_options(const halfpixel_session_options* given) {
  const halfpixel_session_options from = sized(given, "session options");
  SessionOptions to;
  if (from.backends != nullptr) to.backends = split_names(from.backends);
  to.precision = choice<Precision::kRelaxed>(from.precision, "precision");
  to.threads = from.threads;
  if (from.cache != nullptr) to.cache = platform::to_path(from.cache);
  to.on_warning = listener(from.on_warning, from.user_data);
  to.on_progress = listener(from.on_progress, from.user_data);
  if (from.seed != nullptr) to.seed = *from.seed;
  for (const char* name : list(from.keep_float32, from.keep_float32_count, "keep_float32")) {
    expect(name, "a name in keep_float32");
    to.keep_float32.emplace_back(name);
  }
  return to;
}

halfpixel_status halfpixel_session_create(const halfpixel_model* model, const halfpixel_session_options* options,
                                          halfpixel_session** session) {
  return create(session, "session", [&] {
    Tensors inputs;
    for (const ValueInfo& input : given(model, "model")->model.inputs()) inputs.push_back({input.name, {}});
    return new halfpixel_session{Session(model->model, session_options(options)), inputs,
                                 Tensors(model->outputs.size())};
  });
}

void halfpixel_session_free(halfpixel_session* session) { delete session; }

halfpixel_status halfpixel_session_run(halfpixel_session* session, halfpixel_tensor* const* inputs, size_t input_count,
                                       halfpixel_tensor** outputs, size_t output_count) {
  if (!is_given(session, "session")) return HALFPIXEL_INVALID;
  const halfpixel_status status =
      guarded([&] { run(*session, list(inputs, input_count, "inputs"), list(outputs, output_count, "outputs")); });
  for (NamedTensor& input : session->inputs) input.tensor = {};
  for (NamedTensor& output : session->outputs) output.tensor = {};
  return status;
}

void halfpixel_session_cancel(halfpixel_session* session) {
  if (session != nullptr) session->session.cancel();
}

void halfpixel_session_reset(halfpixel_session* session) {
  if (session != nullptr) session->session.reset();
}

halfpixel_status halfpixel_backends(const halfpixel_backend_info** backends, size_t* count) {
  thread_local std::vector<BackendInfo> found;
  thread_local std::vector<halfpixel_backend_info> infos;
  return guarded([&] {
    *given(count, "count") = 0;
    *given(backends, "backends") = nullptr;
    found = halfpixel::backends();
    infos.clear();
    for (const auto& [name, available, reason, detail] : found) {
      infos.push_back({name.c_str(), available ? 1 : 0, reason.c_str(), detail.c_str()});
    }
    *backends = infos.data();
    *count = infos.size();
  });
}

/* Runs models through the C API for dll_suite.py, which then needs only one process under Wine.
 *
 * A number is an int64, a text is its length and its bytes, and a tensor is its type, rank, shape and bytes.
 *   in:  a model's path, a cache folder, the backend and the number of threads
 *   out: a status, and then the message, or the number of inputs and their names
 *   in:  the inputs
 *   out: a status, and then the message, or the number of outputs and each one's name and tensor */
#include <fcntl.h>
#include <halfpixel/halfpixel.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void receive(void* to, size_t bytes) {
  fflush(stdout);
  if (fread(to, 1, bytes, stdin) != bytes) exit(0);
}

static int64_t receive_number(void) {
  int64_t number;
  receive(&number, sizeof number);
  return number;
}

static char* receive_text(void) {
  const size_t length = receive_number();
  char* text = calloc(length + 1, 1);
  receive(text, length);
  return text;
}

static halfpixel_tensor* receive_tensor(void) {
  const halfpixel_dtype dtype = receive_number();
  const size_t rank = receive_number();
  int64_t shape[HALFPIXEL_MAX_RANK];
  receive(shape, rank * sizeof *shape);
  halfpixel_tensor* tensor;
  if (halfpixel_tensor_create(dtype, shape, rank, &tensor) != HALFPIXEL_OK) abort();
  receive(halfpixel_tensor_data(tensor), halfpixel_tensor_bytes(tensor));
  return tensor;
}

static void send_number(int64_t number) { fwrite(&number, sizeof number, 1, stdout); }

static void send_text(const char* text) {
  send_number(strlen(text));
  fputs(text, stdout);
}

static void send_tensor(const halfpixel_tensor* tensor) {
  send_number(halfpixel_tensor_dtype(tensor));
  send_number(halfpixel_tensor_rank(tensor));
  fwrite(halfpixel_tensor_shape(tensor), sizeof(int64_t), halfpixel_tensor_rank(tensor), stdout);
  fwrite(halfpixel_tensor_data(tensor), 1, halfpixel_tensor_bytes(tensor), stdout);
}

static int send_status(halfpixel_status status) {
  send_number(status);
  if (status != HALFPIXEL_OK) send_text(halfpixel_last_error());
  return status == HALFPIXEL_OK;
}

static void run(const halfpixel_model* model, halfpixel_session* session) {
  const size_t input_count = halfpixel_model_input_count(model);
  const size_t output_count = halfpixel_model_output_count(model);
  halfpixel_tensor** inputs = calloc(input_count + output_count, sizeof *inputs);
  halfpixel_tensor** outputs = inputs + input_count;
  send_number(input_count);
  for (size_t i = 0; i < input_count; ++i) send_text(halfpixel_model_input(model, i)->name);
  for (size_t i = 0; i < input_count; ++i) inputs[i] = receive_tensor();
  if (send_status(halfpixel_session_run(session, inputs, input_count, outputs, output_count))) {
    send_number(output_count);
    for (size_t i = 0; i < output_count; ++i) {
      send_text(halfpixel_model_output(model, i)->name);
      send_tensor(outputs[i]);
    }
  }
  for (size_t i = 0; i < input_count + output_count; ++i) halfpixel_tensor_free(inputs[i]);
  free(inputs);
}

int main(void) {
  _setmode(_fileno(stdin), _O_BINARY);
  _setmode(_fileno(stdout), _O_BINARY);
  for (;;) {
    char* path = receive_text();
    char* cache = receive_text();
    char* backend = receive_text();
    const halfpixel_load_options load = {.struct_size = sizeof load, .cache = cache};
    const halfpixel_session_options how = {.struct_size = sizeof how, .backends = backend, .threads = receive_number()};
    halfpixel_model* model;
    halfpixel_session* session = NULL;
    halfpixel_status status = halfpixel_model_load(path, &load, &model);
    if (status == HALFPIXEL_OK) status = halfpixel_session_create(model, &how, &session);
    if (send_status(status)) run(model, session);
    halfpixel_session_free(session);
    halfpixel_model_free(model);
    free(path);
    free(cache);
    free(backend);
  }
}

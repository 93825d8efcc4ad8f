// Uses a ggml as llama.cpp does, through its public functions: it offers a weight to the CPU's
// extra buffer types, and has the scheduler compute silu(W · rms_norm(x)).
//
//   ggml_caller GGML_DLL BASE_DLL TYPE DEPTH ROWS TOKENS THREADS
//
// It reads the files w and x, writes the file y, and prints the weight's buffer type and the names
// of the backends.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

typedef void* Any;
typedef struct {
  size_t bytes;
  Any memory;
  bool allocates_no_data;
} ContextOptions;

static HMODULE libraries[2];

static Any Required(Any result, const char* what) {
  if (result != NULL) return result;
  fprintf(stderr, "ggml_caller: no %s\n", what);
  exit(1);
}

static Any Find(const char* name) {
  const Any first = (Any)GetProcAddress(libraries[0], name);
  return Required(first != NULL ? first : (Any)GetProcAddress(libraries[1], name), name);
}

// The cast has no prototype, so each argument must be of its parameter's type.
#define GGML(Result, name) ((Result (*)())Find("ggml_" #name))

static void Load(Any tensor, const char* path) {
  const size_t bytes = GGML(size_t, nbytes)(tensor);
  const Any data = malloc(bytes);
  if (fread(data, 1, bytes, Required(fopen(path, "rb"), path)) != bytes) exit(1);
  GGML(void, backend_tensor_set)(tensor, data, (size_t)0, bytes);
}

static void Save(Any tensor, const char* path) {
  const size_t bytes = GGML(size_t, nbytes)(tensor);
  const Any data = malloc(bytes);
  GGML(void, backend_tensor_get)(tensor, data, (size_t)0, bytes);
  fwrite(data, 1, bytes, Required(fopen(path, "wb"), path));
}

static Any NewContext(void) { return GGML(Any, init)((ContextOptions){1 << 22, NULL, true}); }

static Any CpuFunction(Any cpu, const char* name) {
  const Any registry = GGML(Any, backend_dev_backend_reg)(cpu);
  return Required(GGML(Any, backend_reg_get_proc_address)(registry, name), name);
}

// An offered weight has an empty buffer, which is the field that follows its type.
static Any TypeThatTakes(Any cpu, Any w, Any product) {
  Any* types = ((Any * (*)(Any)) CpuFunction(cpu, "ggml_backend_dev_get_extra_bufts"))(cpu);
  for (; *types != NULL; ++types) {
    ((Any*)w)[1] = GGML(Any, backend_buft_alloc_buffer)(*types, (size_t)0);
    const bool is_taken = GGML(bool, backend_dev_supports_op)(cpu, product);
    ((Any*)w)[1] = NULL;
    if (is_taken) return *types;
  }
  return GGML(Any, backend_dev_buffer_type)(cpu);
}

int main(int count, char** words) {
  if (count != 8) return 2;
  for (int i = 0; i < 2; ++i) {
    libraries[i] =
        Required(LoadLibraryExA(words[1 + i], NULL, LOAD_WITH_ALTERED_SEARCH_PATH), words[1 + i]);
  }
  GGML(void, backend_load_all)();
  const Any cpu = Required(GGML(Any, backend_dev_by_type)(0), "CPU");

  const Any weights = NewContext();
  const Any nodes = NewContext();
  const int64_t depth = atoll(words[4]);
  const Any w = GGML(Any, new_tensor_2d)(weights, atoi(words[3]), depth, atoll(words[5]));
  const Any x = GGML(Any, new_tensor_2d)(nodes, 0, depth, atoll(words[6]));
  GGML(Any, set_name)(w, "w");
  GGML(void, set_input)(x);
  const Any normed = ((Any (*)(Any, Any, float))Find("ggml_rms_norm"))(nodes, x, 1e-6F);
  const Any product = GGML(Any, mul_mat)(nodes, w, normed);
  const Any y = GGML(Any, silu)(nodes, product);
  const Any type = TypeThatTakes(cpu, w, product);
  const Any buffer = GGML(Any, backend_alloc_ctx_tensors_from_buft)(weights, type);
  GGML(void, backend_buffer_set_usage)(Required(buffer, "buffer"), 1);
  Load(w, "w");

  Any backend = GGML(Any, backend_dev_init)(cpu, NULL);
  ((void (*)(Any, int))CpuFunction(cpu, "ggml_backend_set_n_threads"))(backend, atoi(words[7]));
  const Any scheduler = GGML(Any, backend_sched_new)(&backend, NULL, 1, (size_t)2048, 0, 0);
  const Any graph = GGML(Any, new_graph)(nodes);
  GGML(void, build_forward_expand)(graph, y);
  if (!GGML(bool, backend_sched_alloc_graph)(scheduler, graph)) return 1;
  Load(x, "x");
  if (GGML(int, backend_sched_graph_compute)(scheduler, graph) != 0) return 1;
  Save(y, "y");

  printf("%s", GGML(const char*, backend_buft_name)(type));
  for (size_t i = 0; i < GGML(size_t, backend_reg_count)(); ++i) {
    printf(" %s", GGML(const char*, backend_reg_name)(GGML(Any, backend_reg_get)(i)));
  }
  GGML(void, backend_sched_free)(scheduler);
  GGML(void, backend_free)(backend);
  GGML(void, backend_buffer_free)(buffer);
}

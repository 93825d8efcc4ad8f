// A ggml backend with a name and no devices, as a user's own in GGML_BACKEND_PATH.
#include <stddef.h>

static const char* Name(void) { return "Other"; }
static size_t CountDevices(void) { return 0; }

static struct {
  int version;
  const char* (*name)(void);
  size_t (*count_devices)(void);
  void* unused[3];
} registry = {2, Name, CountDevices, {NULL}};

// NOLINTNEXTLINE(readability-identifier-naming): ggml names it.
__declspec(dllexport) void* ggml_backend_init(void) { return &registry; }

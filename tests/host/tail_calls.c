// A library whose functions end in a jump, so that their callee sees another caller.
// NOLINTBEGIN(readability-identifier-naming): llama.cpp fixes the name.
void llama_backend_init(void);

#ifdef IS_LLAMA
int calls;
void llama_backend_init(void) { ++calls; }
#else
void Start(void) { __attribute__((musttail)) return llama_backend_init(); }
#endif
// NOLINTEND(readability-identifier-naming)

// A library whose functions end in a jump, so that their callee sees another caller.
// NOLINTBEGIN(readability-identifier-naming): llama.cpp fixes the name.
void llama_backend_init(void);

#ifdef IS_LLAMA
int calls;
void llama_backend_init(void) { ++calls; }
#elif defined IS_BLAS
#define THIRTEEN(type)                                                                            \
  type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k, type l, \
      type m
void sgemm_(THIRTEEN(void*));
void Multiply(THIRTEEN(void*)) { __attribute__((musttail)) return sgemm_(THIRTEEN()); }
#else
void Start(void) { __attribute__((musttail)) return llama_backend_init(); }
#endif
// NOLINTEND(readability-identifier-naming)

// Stands in for bcryptprimitives.dll, which Wine 8 lacks. Rust's libraries, such as safetensors,
// take their random numbers from it.
#include <windows.h>

// This needs windows.h before it.
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* data, SIZE_T bytes) {
  return RtlGenRandom(data, (ULONG)bytes);
}

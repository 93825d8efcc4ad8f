// Every library with a private C++ runtime has this file. An exception from the host's code, such
// as a callback, passes through the library's frames with the help of the private unwinder. That
// one aborts unless it has walked a stack of its own before, which fills its table of registers.
#include <unwind.h>

namespace {

[[gnu::constructor]] void PrimeUnwinder() {
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
}

}  // namespace

#include "api/error.h"

#include <array>
#include <new>

namespace innertile {
namespace {

// The message has a fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 512> last_error = {};

innertile_status Keep(innertile_status status, std::string_view message) {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

}  // namespace

innertile_status StatusOfCurrentException() noexcept {
  try {
    throw;
  } catch (const ApiError& error) {
    return Keep(error.Status(), error.what());
  } catch (const std::bad_alloc&) {
    return Keep(INNERTILE_OUT_OF_MEMORY, "out of memory for scratch or packed weights");
  } catch (const std::exception& error) {
    return Keep(INNERTILE_UNSUPPORTED, error.what());
  } catch (...) {
    return Keep(INNERTILE_INVALID_ARGUMENT, "parallel_for threw an exception");
  }
}

}  // namespace innertile

const char* innertile_last_error(void) { return innertile::last_error.data(); }

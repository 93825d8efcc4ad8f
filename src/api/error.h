// Failures travel as exceptions inside the library, and become a status at its edge.
#ifndef INNERTILE_API_ERROR_H_
#define INNERTILE_API_ERROR_H_

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "innertile/innertile.h"

namespace innertile {

class ApiError : public std::runtime_error {
 public:
  ApiError(innertile_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] innertile_status Status() const { return status_; }

 private:
  innertile_status status_;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(innertile_status status, const Parts&... parts) {
  std::string message;
  const auto append = [&]<typename Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      message += std::to_string(part);
    } else {
      message += part;
    }
  };
  (append(parts), ...);
  throw ApiError(status, message);
}

template <typename... Parts>
void Require(bool condition, const Parts&... message) {
  if (!condition) [[unlikely]] {
    Fail(INNERTILE_INVALID_ARGUMENT, message...);
  }
}

// Call it from a catch block. It keeps the message for innertile_last_error().
innertile_status StatusOfCurrentException() noexcept;

template <typename Body>
innertile_status Guarded(const Body& body) noexcept {
  try {
    body();
    return INNERTILE_OK;
  } catch (...) {
    return StatusOfCurrentException();
  }
}

}  // namespace innertile

#endif  // INNERTILE_API_ERROR_H_

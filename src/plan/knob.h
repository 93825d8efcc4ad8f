#pragma once
#include <cstdint>
#include <cstdlib>
inline int64_t Knob(const char* name, int64_t fallback) {
  const char* text = std::getenv(name);
  return text == nullptr ? fallback : std::atoll(text);
}
#define KNOB(name, fallback)                           \
  ([&] {                                               \
    static const int64_t v = Knob("K_" #name, -1);     \
    return v < 0 ? static_cast<int64_t>(fallback) : v; \
  }())

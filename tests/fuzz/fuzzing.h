// What the fuzz targets share.
#ifndef INNERTILE_TESTS_FUZZ_FUZZING_H_
#define INNERTILE_TESTS_FUZZ_FUZZING_H_

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>

namespace innertile::test {

inline void Require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", property);
  std::abort();
}

// Says whether the input was accepted. Any exception but a refusal ends the run.
template <typename Read>
bool Accepts(const Read& read) {
  try {
    read();
    return true;
  } catch (const std::runtime_error& refusal) {
    Require(*refusal.what() != '\0', "a refusal gives its cause");
    return false;
  }
}

// The path of a file that holds these bytes until the next call.
inline std::string AsFile(std::string_view bytes) {
  static const int file = memfd_create("input", 0);
  Require(
      ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
      "the input can be written");
  return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_FUZZ_FUZZING_H_

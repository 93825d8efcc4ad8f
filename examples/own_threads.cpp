// An 8-bit product on the caller's threads and in the caller's memory.
#include <cstddef>
#include <cstdint>
#include <innertile/innertile.hpp>
#include <iostream>
#include <thread>
#include <vector>

int main() try {
  using innertile::Matrix;
  constexpr int64_t kSize = 500;
  const std::vector<int8_t> a(kSize * kSize, -3);
  const std::vector<int8_t> b(kSize * kSize, 7);
  std::vector<int32_t> c(kSize * kSize);

  const innertile::Problem problem(Matrix(a.data(), kSize, kSize), Matrix(b.data(), kSize, kSize),
                                   Matrix(c.data(), kSize, kSize), {.threads = 2});
  std::vector<std::byte> scratch(innertile::Job::ScratchSize(problem));
  const innertile::Job job(problem, scratch);

  std::thread other([job] { job.Work(); });
  job.Work();
  other.join();

  std::cout << c.back() << '\n';  // -10500
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

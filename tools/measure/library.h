// Innertile as a contender, through its public interface alone.
#ifndef INNERTILE_TOOLS_MEASURE_LIBRARY_H_
#define INNERTILE_TOOLS_MEASURE_LIBRARY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "innertile/innertile.h"
#include "measure/rounds.h"
#include "measure/workload.h"

namespace innertile::measure {

// The functions of the library that is measured: the linked one, unless another build's replace
// them.
struct Build {
  decltype(&innertile_pack) pack = innertile_pack;
  decltype(&innertile_weights_in_place) weights_in_place = innertile_weights_in_place;
  decltype(&innertile_weights_free) weights_free = innertile_weights_free;
  decltype(&innertile_matmul) matmul = innertile_matmul;
  decltype(&innertile_attention) attention = innertile_attention;
  decltype(&innertile_last_error) last_error = innertile_last_error;
  size_t problem_size = sizeof(innertile_problem);
};
inline const Build kLinked;

// Throws std::runtime_error, with the library's message, on any failure.
void Require(innertile_status status, const Build& build = kLinked);

using Weights = std::unique_ptr<innertile_weights, decltype(&innertile_weights_free)>;

Weights Pack(const innertile_packing& packing);
innertile_packing PackingOf(const Product& product, const std::byte* b);

// Decodes blocks by multiplying one-hot rows by them. As an oracle it checks the product's sums,
// layouts and routing, but not its reading of the format.
void DequantizeByOneHot(innertile_type type, const std::byte* blocks, std::span<float> values);

// Multiplies a workload, or one of several equal parts of it. Must outlive its contenders.
class Multiplier {
 public:
  explicit Multiplier(Workload& workload, int part = 0, int parts = 1)
      : workload_(&workload), part_(part), parts_(parts), in_place_(workload.product().in_place) {}

  // Packs the weights even if the workload's are in place, to compare the two.
  static Multiplier Packing(Workload& workload) {
    Multiplier multiplier(workload);
    multiplier.in_place_ = false;
    return multiplier;
  }

  static Multiplier OfBuild(const Build& build, Workload& workload) {
    Multiplier multiplier(workload);
    multiplier.build_ = &build;
    multiplier.problem_.size = build.problem_size;
    return multiplier;
  }

  // Packs B, if the product is prepacked and that has not been done.
  void Prepare();

  [[nodiscard]] innertile_status Run(const Call& call, int threads);

  // Prepares, and makes one innertile_matmul() of each call: checks and planning are timed too.
  Contender MakeContender(int threads);

  [[nodiscard]] std::string Explain(int threads);

  // What Run() would hand to the library. It holds until the next call.
  const innertile_problem& Aim(const Call& call, int threads);

 private:
  const Build* build_ = &kLinked;
  Workload* workload_;
  int part_;
  int parts_;
  bool in_place_;
  innertile_problem problem_ = innertile_problem_init();
  innertile_routing routing_ = {};
  // Where the part starts, in bytes.
  int64_t a_offset_ = 0;
  int64_t b_offset_ = 0;
  std::vector<Weights> weights_;
};

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_LIBRARY_H_

// Attention to measure, as llama.cpp asks for it: f32 queries that are the last of the keys, and an
// f16 mask that hides each one's future.
#ifndef INNERTILE_TOOLS_MEASURE_ATTENTION_H_
#define INNERTILE_TOOLS_MEASURE_ATTENTION_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "innertile/innertile.h"
#include "measure/library.h"
#include "measure/operands.h"
#include "measure/reference.h"
#include "measure/rounds.h"

namespace innertile::measure {

struct Attention {
  innertile_type cache = INNERTILE_F16;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t heads = 32;
  int64_t kv_heads = 8;
  bool by_heads = false;  // the cache is [head][key], as PyTorch has it, instead of [key][head]
};

double Operations(const Attention& attention);  // on the visible keys alone
// Few queries find K and V in DRAM, as in a model: their calls cycle through 400 MB of copies. This
// is what one call streams, or 0 where nothing cycles.
int64_t StreamedBytes(const Attention& attention);
std::string ShapeName(const Attention& attention);  // "1×8192×128, 32 heads on 8"
// This throws the library's message if it refuses the attention.
std::string Explain(const Attention& attention, int threads);

// The operations a second that the lower of the machine's limits allows, in each round.
Samples Roofline(const Attention& attention, const Samples& peak, const Samples& bandwidth);

// Must outlive its contenders.
class AttentionWorkload {
 public:
  // Throws std::invalid_argument if the sizes make no attention or fit in no memory.
  explicit AttentionWorkload(const Attention& attention);

  [[nodiscard]] const Attention& attention() const { return attention_; }
  // Q and the result are [query][head][depth]. Each call gives the next copy of K and V.
  const innertile_attention_problem& Next();

  Contender MakeContender(int threads, const Build& build = kLinked);

  // Runs one call, and holds a few of its rows to scalar sums. Returns what is wrong, or nothing.
  [[nodiscard]] std::string Check(const Contender& contender, const Dequantizer& dequantize) const;

 private:
  [[nodiscard]] std::vector<double> ExpectedRow(int64_t query, int64_t head,
                                                const std::vector<float>& rows) const;

  Attention attention_;
  Buffer rows_;  // K and V repeat these
  Buffer caches_;
  Buffer q_;
  Buffer mask_;
  Buffer out_;
  size_t cache_bytes_;
  size_t next_ = 0;
  innertile_attention_problem problem_;
};

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_ATTENTION_H_

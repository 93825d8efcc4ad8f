// The runtime's own list of chunks for any target and thread count, replayed on imaginary cores.
// Times are the cost model's estimates. Bandwidth limits only the first read of each byte of B.
#ifndef INNERTILE_TOOLS_MEASURE_REPLAY_H_
#define INNERTILE_TOOLS_MEASURE_REPLAY_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "measure/workload.h"
#include "model/target.h"

namespace innertile::measure {

inline constexpr std::array kReplayedThreads = {8, 32, 128};
inline constexpr double kMostIdleShare = 0.1;

// Dense, quantized and expert products, from those that fill 128 cores to those that do not fill 8.
std::vector<Product> ReplayedProducts();

struct ChunkList {
  struct Chunk {
    double cycles;
    int prerequisites;
    double bytes = 0;  // its share of B, as stored
  };

  std::vector<Chunk> chunks;
  int threads = 0;            // that may claim them
  double work_cycles = 0;     // without the overheads of the chunks
  double values = 0;          // multiply-adds in all the chunks
  double b_values = 0;        // that they read from memory
  int64_t shared_bytes = 0;   // packed once, for all threads
  int64_t private_bytes = 0;  // packed by a thread for itself
  std::string plan;
};

// Experts are routed uniformly at random.
ChunkList ListChunks(const Product& product, const Target& target, int threads);

// A million cycles for each core, which is about a third of a millisecond.
bool IsEnoughWork(const ChunkList& on_one_thread, int cores);

// The speed of each core.
std::vector<double> QuarterSlow(int cores);  // at 0.4, as efficiency cores are
std::vector<double> OneAtHalfSpeed(int cores);

struct Replayed {
  double cycles;      // until the last chunk ends
  double idle_share;  // of all the cores' time until then
};

// The NUMA nodes that B is spread over, evenly, and what each delivers. By default there is no
// limit.
struct Memory {
  int nodes = 1;
  double bytes_per_cycle = std::numeric_limits<double>::infinity();
};

// A made-up server: a node for each 32 cores, with 250 GB/s at 2.5 GHz.
inline Memory ServerMemory(int cores) { return {std::max(cores / 32, 1), 100}; }

// A free core claims the next chunk. Slow cores claim first, and so get the largest chunks.
// A chunk ends no sooner than its bytes arrive, and nodes serve chunks in that order.
Replayed Replay(const ChunkList& list, std::vector<double> speeds, const Memory& memory = {});

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_REPLAY_H_

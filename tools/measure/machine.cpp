#include "measure/machine.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "measure/peak.h"
#include "measure/system.h"

namespace innertile::measure {
namespace {

constexpr double kPeakCallOperations = 1e7;  // about 0.1 ms: threads end a turn together
constexpr size_t kLineBytes = 64;
constexpr size_t kPieceBytes = size_t{2} << 20U;
constexpr int64_t kPieces = 256;

// A limit is a best case, so each candidate is judged by its best turn.
Contender Fastest(const std::vector<Contender>& candidates) {
  if (candidates.size() == 1) return candidates.front();
  const std::vector<Samples> rates = Alternate(candidates, {.rounds = 4, .turn_seconds = 0.005});
  const auto best =
      std::ranges::max_element(rates, {}, [](const Samples& s) { return Summarize(s).high; });
  return candidates[best - rates.begin()];
}

// One load draws a whole line, and leaves the most room for misses in flight.
void ReadPiece(const std::byte* piece, int streams) {
  const size_t stream_bytes = kPieceBytes / streams;
  for (size_t line = 0; line < stream_bytes; line += kLineBytes) {
    for (size_t at = line; at < kPieceBytes; at += stream_bytes) {
      [[maybe_unused]] const std::byte value = *static_cast<const volatile std::byte*>(piece + at);
    }
  }
}

}  // namespace

Contender Machine::Peak(innertile_type a, innertile_type b) {
  if (const auto known = peaks_.find({a, b}); known != peaks_.end()) return known->second;
  std::vector<Contender> candidates;
  for (const PeakLoop& loop : PeakLoops(a, b)) {
    const int64_t iterations = std::llround(kPeakCallOperations / loop.operations_per_iteration);
    const auto call = [loop, iterations](int64_t) { loop.run(iterations); };
    candidates.push_back({.name = std::string(loop.intrinsic),
                          .work = loop.operations_per_iteration * static_cast<double>(iterations),
                          .run = [this, call](int64_t calls) { team_.Share(calls, call); },
                          .before = [this] { team_.Wake(); }});
  }
  if (candidates.empty()) throw std::runtime_error("no peak loop multiplies " + TypeName(b));
  return peaks_[{a, b}] = Fastest(candidates);
}

Contender Machine::ReadBandwidth() {
  if (!bandwidth_.run) {
    memory_ = Buffer(kPieces * kPieceBytes, Buffer::Pages::kHuge);
    std::memset(memory_.data(), 1, memory_.size());
    bandwidth_ = Fastest({StreamingRead(1), StreamingRead(2), StreamingRead(4), StreamingRead(8)});
  }
  return bandwidth_;
}

Contender Machine::StreamingRead(int streams) {
  const auto run = [this, streams](int64_t calls) {
    team_.Share(calls, [&](int64_t i) {
      ReadPiece(memory_.data() + ((next_piece_ + i) % kPieces * kPieceBytes), streams);
    });
    next_piece_ += calls;
  };
  return {.name = "DRAM", .work = kPieceBytes, .run = run, .before = [this] { team_.Wake(); }};
}

}  // namespace innertile::measure

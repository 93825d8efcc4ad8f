#include "measure/machine.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "measure/system.h"

namespace innertile::measure {
namespace {

constexpr double kPeakCallOperations = 1e7;    // about 0.1 ms: threads end a turn together
constexpr int64_t kLeastPeakIterations = 256;  // as long on a matrix unit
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

// One load draws a whole line, and leaves the most room for misses in flight. But AMD's prefetchers
// run further ahead of loads that come at a kernel's pace, so reading every word is tried too.
template <size_t kStreams, size_t kLoadsPerLine>
void ReadPiece(const std::byte* piece) {
  constexpr size_t kStreamBytes = kPieceBytes / kStreams;
  for (size_t line = 0; line < kStreamBytes; line += kLineBytes) {
#pragma unroll
    for (size_t i = 0; i < kStreams * kLoadsPerLine; ++i) {
      const std::byte* at = piece + i / kLoadsPerLine * kStreamBytes + line +
                            i % kLoadsPerLine * (kLineBytes / kLoadsPerLine);
      [[maybe_unused]] const std::byte value = *static_cast<const volatile std::byte*>(at);
    }
  }
}

}  // namespace

Contender Machine::Repeat(const PeakLoop& loop) {
  const int64_t iterations = std::max<int64_t>(
      std::llround(kPeakCallOperations / loop.operations_per_iteration), kLeastPeakIterations);
  const auto call = [loop, iterations](int64_t) { loop.run(iterations); };
  return {.name = std::string(loop.intrinsic),
          .work = loop.operations_per_iteration * static_cast<double>(iterations),
          .run = [this, call](int64_t calls) { team_.Share(calls, call); },
          .before = [this] { team_.Wake(); }};
}

Contender Machine::Peak(innertile_type a, innertile_type b) {
  if (const auto known = peaks_.find({a, b}); known != peaks_.end()) return known->second;
  std::vector<Contender> candidates;
  for (const PeakLoop& loop : PeakLoops(a, b)) candidates.push_back(Repeat(loop));
  if (candidates.empty()) throw std::runtime_error("no peak loop multiplies " + TypeName(b));
  return peaks_[{a, b}] = Fastest(candidates);
}

Contender Machine::ReadBandwidth() {
  if (!bandwidth_.run) {
    memory_ = Buffer(kPieces * kPieceBytes, Buffer::Pages::kHuge);
    std::memset(memory_.data(), 1, memory_.size());
    bandwidth_ = Fastest({StreamingRead(ReadPiece<1, 1>), StreamingRead(ReadPiece<2, 1>),
                          StreamingRead(ReadPiece<4, 1>), StreamingRead(ReadPiece<8, 1>),
                          StreamingRead(ReadPiece<2, 8>), StreamingRead(ReadPiece<4, 8>)});
  }
  return bandwidth_;
}

Contender Machine::ScaleInPlace(double work, const std::function<std::span<float>()>& next) {
  const auto run = [this, next](int64_t calls) {
    constexpr int64_t kPieceValues = 32768;
    for (int64_t call = 0; call < calls; ++call) {
      const std::span<float> values = next();
      team_.Share((std::ssize(values) + kPieceValues - 1) / kPieceValues, [&](int64_t piece) {
        const std::span<float> rest = values.subspan(piece * kPieceValues);
        for (float& value : rest.first(std::min(kPieceValues, std::ssize(rest)))) value *= -1;
      });
    }
  };
  return {.name = "scaling", .work = work, .run = run, .before = [this] { team_.Wake(); }};
}

Contender Machine::StreamingRead(void (*read_piece)(const std::byte*)) {
  const auto run = [this, read_piece](int64_t calls) {
    team_.Share(calls, [&](int64_t i) {
      read_piece(memory_.data() + ((next_piece_ + i) % kPieces * kPieceBytes));
    });
    next_piece_ += calls;
  };
  return {.name = "DRAM", .work = kPieceBytes, .run = run, .before = [this] { team_.Wake(); }};
}

}  // namespace innertile::measure

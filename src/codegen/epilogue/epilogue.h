// An epilogue takes vectors of sums to C, by a chain of operations and a store. The catalogue
// decides at run time which operations apply; a compiled problem's are fixed. Both emit their
// chains here, so their arithmetic is the same.
#ifndef INNERTILE_CODEGEN_EPILOGUE_EPILOGUE_H_
#define INNERTILE_CODEGEN_EPILOGUE_EPILOGUE_H_

#include <functional>
#include <span>

#include "codegen/ir/vectors.h"
#include "model/epilogue.h"

namespace innertile {

// The first `count` lanes of a vector in memory.
struct LanesInMemory {
  ir::Value first;
  ir::Value stride;  // in bytes
  ir::Value count;   // at least 1
  // A count that may be beyond the vector, and usually is, is worth a branch. Others are masks.
  bool is_usually_whole = true;
};

ir::Value LoadLanes(const Machine& machine, ir::Type type, const LanesInMemory& lanes);

struct EpilogueOperation {
  Action action;
  std::function<ir::Value()> applies;        // if empty, always
  std::function<ir::Value()> operand;        // a vector; for kPlusScaledC, empty means 1
  std::function<ir::Value(int)> operand_of;  // in its place, where each vector has its own
  Activation activation = Activation::kNone;
  std::array<double, 2> numbers = {};  // for kClamp and kRequantize
  ir::Odds odds = ir::Odds::kEven;
};

// An activation is a long chain of dependent instructions, so several are interleaved.
inline constexpr int kVectorsActivatedTogether = 4;

struct EpilogueTypes {
  Element acc;
  Element math;
  Element result;
};

// Each operation is applied to all the vectors before the next, so one test serves them all.
// `place_of` gives each vector's place in C, and is asked for them in order.
void EmitEpilogue(const Machine& machine, const EpilogueTypes& types,
                  std::span<const EpilogueOperation> chain, const ir::Values& sums,
                  const std::function<LanesInMemory(int)>& place_of);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_EPILOGUE_EPILOGUE_H_

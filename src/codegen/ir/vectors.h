// Vectors of matrix elements: their types, conversions between them, and their ragged ends.
#ifndef INNERTILE_CODEGEN_IR_VECTORS_H_
#define INNERTILE_CODEGEN_IR_VECTORS_H_

#include <cstddef>
#include <cstdint>

#include "codegen/ir/ir.h"
#include "model/element.h"
#include "model/target.h"

namespace innertile {

// What an emitter needs to know beyond its key.
struct Machine {
  const VectorUnit& unit;
  bool portable;  // portable models stand in for instructions
};

// f16 and bf16 travel as their bits.
ir::Type TypeOf(Element element);

// A constant of either kind, from a number that the type can hold.
ir::Value Number(ir::Type type, double number);

// Narrowing a float rounds to nearest even. i8 becomes u8 by adding 128.
ir::Value Convert(const Machine& machine, ir::Value vector, Element from, Element to);

// It is fused where the machine can, and otherwise rounds twice. Integers wrap.
ir::Value MultiplyAdd(const Machine& machine, ir::Value left, ir::Operand right,
                      ir::Operand addend);

// A mask that is true in the first `count` lanes.
ir::Value FirstLanes(ir::Value count, int lanes);

// These touch only the first `count` lanes in memory, from none to all. The rest load as zero.
ir::Value LoadFirst(const Machine& machine, ir::Type type, ir::Value address, ir::Value count);
void StoreFirst(const Machine& machine, ir::Value vector, ir::Value address, ir::Value count);
// These do so for a count that may be beyond the vector, and usually is.
ir::Value LoadUpTo(const Machine& machine, ir::Type type, ir::Value address, ir::Value count);
void StoreUpTo(const Machine& machine, ir::Value vector, ir::Value address, ir::Value count);

// One instruction for each register: on Neoverse V2 a paired load takes three dispatch slots.
ir::Value LoadByRegister(const Machine& machine, ir::Type type, ir::Value address);

// Here `count` is at least 1.
ir::Value GatherFirst(ir::Type type, ir::Value address, ir::Value stride, ir::Value count);

// a0 b0 c0 d0 a1 b1 c1 d1 ...
ir::Value Interleave(const ir::Values& vectors);

// Transposes the square that each 128 bits of these vectors make; as many vectors as lanes fit.
ir::Values TransposeWithin128Bits(ir::Values vectors);

// Every lane of the result combines all lanes.
ir::Value AcrossLanes(ir::Value vector, ir::Value (*combine)(ir::Value, ir::Operand));

// Lane i is the sum of all lanes of vectors[i].
ir::Value SumEach(const ir::Values& vectors);

// The address of one field of a struct from kernel_abi.h, and its value.
#define INNERTILE_ADDRESS(base, Struct, field) \
  ((base) + static_cast<int64_t>(offsetof(Struct, field)))
#define INNERTILE_FIELD(type, base, Struct, field) \
  ir::Load(type, INNERTILE_ADDRESS(base, Struct, field))

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_IR_VECTORS_H_

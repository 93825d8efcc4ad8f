#include "support/case.h"

#include "support/element.h"

namespace innertile::test {

std::vector<Types> AllTypes() {
  std::vector<Types> all = {{INNERTILE_F64, INNERTILE_F64, INNERTILE_F64}};
  for (const innertile_type c : {INNERTILE_F32, INNERTILE_F16, INNERTILE_BF16, INNERTILE_I32}) {
    all.push_back({INNERTILE_I16, INNERTILE_I16, c});
    all.push_back({INNERTILE_I8, INNERTILE_I8, c});
    all.push_back({INNERTILE_U8, INNERTILE_I8, c});
    if (c == INNERTILE_I32) continue;
    for (const innertile_type a : {INNERTILE_F32, INNERTILE_F16, INNERTILE_BF16}) {
      for (const innertile_type b : {INNERTILE_F32, INNERTILE_F16, INNERTILE_BF16}) {
        all.push_back({a, b, c});
      }
    }
    all.push_back({c, INNERTILE_F8_E4M3, c});
  }
  return all;
}

std::vector<Types> KernelTypes() {
  return {{INNERTILE_F32, INNERTILE_F32, INNERTILE_F32},
          {INNERTILE_F64, INNERTILE_F64, INNERTILE_F64},
          {INNERTILE_F16, INNERTILE_F16, INNERTILE_F16},
          {INNERTILE_BF16, INNERTILE_BF16, INNERTILE_BF16},
          {INNERTILE_I16, INNERTILE_I16, INNERTILE_I32},
          {INNERTILE_I8, INNERTILE_I8, INNERTILE_I32},
          {INNERTILE_U8, INNERTILE_I8, INNERTILE_I32}};
}

innertile_type EpilogueType(const Types& types) {
  return types.c == INNERTILE_F64 || types.c == INNERTILE_I32 ? types.c : INNERTILE_F32;
}

std::vector<Shape> PlanShapes() {
  return {{3, 5, 7}, {37, 83, 45}, {1, 141, 77}, {141, 1, 77}, {70, 3, 37}, {2, 3, 2500}};
}

Case WithEpilogue(Case spec) {
  const bool whole = spec.types.c == INNERTILE_I32;
  spec.alpha = whole ? -3 : -0.75;
  spec.beta = whole ? 5 : 1.5;
  spec.scale = true;
  spec.bias = true;
  spec.activation = INNERTILE_ACTIVATION_RELU;
  return spec;
}

Case WithMatrices(Case spec) {
  spec.gate = spec.c;
  spec.residual = {.transposed = !spec.c.transposed, .edge = spec.c.edge};
  return spec;
}

Case WithTransposes(Case spec, int bits) {
  spec.a.transposed = (bits & 1) != 0;
  spec.b.transposed = (bits & 2) != 0;
  spec.c.transposed = (bits & 4) != 0;
  return spec;
}

Case WithEdge(Case spec, Edge edge) {
  spec.a.edge = spec.b.edge = spec.c.edge = edge;
  return spec;
}

std::ostream& operator<<(std::ostream& out, const Types& types) {
  return out << TypeName(types.a) << '_' << TypeName(types.b) << '_' << TypeName(types.c);
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << shape.m << 'x' << shape.n << 'x' << shape.k;
}

std::ostream& operator<<(std::ostream& out, const Case& spec) {
  out << spec.types << ' ' << spec.shape << " a=" << spec.a << " b=" << spec.b << " c=" << spec.c;
  if (!spec.batch.empty()) out << " batch=" << testing::PrintToString(spec.batch);
  out << " alpha=" << spec.alpha << " beta=" << spec.beta;
  if (spec.scale) out << " scale";
  if (spec.bias) out << " bias";
  if (spec.activation != INNERTILE_ACTIVATION_NONE) out << " activation=" << spec.activation;
  if (spec.gate) out << " gate=" << *spec.gate;
  if (spec.residual) out << " residual=" << *spec.residual;
  if (spec.packed) out << (spec.in_place ? " weights in place" : " packed");
  if (spec.values == Values::kRandom) out << " random";
  return out << " threads=" << spec.threads << " seed=" << spec.seed << " by " << spec.way;
}

}  // namespace innertile::test

#include "ggml/nodes/work.h"

#include <algorithm>

#include "ggml/weights/buffer.h"
#include "model/arithmetic.h"

namespace innertile::ggml {
namespace {

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

// A weight of the plug-in's can always be brought to ggml's layout. ggml's repacked ones cannot.
bool CanReach(const Tensor* tensor) {
  return tensor == nullptr || IsInHostMemory(*tensor) || WeightOf(*tensor) != nullptr;
}

template <typename... Arrays>
double BytesOf(const Arrays&... arrays) {
  return Real((arrays.Bytes() + ...));
}

Cost CostOf(const Product& product) {
  double weight_bytes = BytesOf(product.w);
  if (product.IsRouted())
    weight_bytes *= std::min(1.0, Real(product.ids.Count()) / Real(product.matrices.count));
  return {weight_bytes + BytesOf(product.x, product.d),
          2 * Real(product.d.Count()) * Real(product.matrices.k)};
}

// Hidden keys count too.
Cost CostOf(const Attention& attention) {
  const auto& [q, k, v] = std::tie(attention.q, attention.k, attention.v);
  const int64_t keys = attention.rows.Exists() ? attention.rows.sizes[0] : k.sizes[1];
  return {BytesOf(q, attention.d) + BytesOf(k, v) * Real(keys) / Real(k.sizes[1]),
          2 * Real(keys) * Real(q.Count() + attention.d.Count())};
}

Cost CostOf(const Recurrence& recurrence) {
  const double each_element = recurrence.beta.Exists() ? 8 : 6;
  return {BytesOf(recurrence.q, recurrence.k, recurrence.v, recurrence.out) +
              Real(2 + recurrence.snapshots) * BytesOf(recurrence.kept.newest),
          each_element * Real(recurrence.out.Count()) * Real(recurrence.q.sizes[0])};
}

Cost CostOf(const Chain& chain) {
  double bytes = BytesOf(chain.x, chain.out);
  for (const Link& link : chain.links) bytes += BytesOf(link.operand);
  return {bytes};
}

Cost CostOf(const TwoChains& chains) {
  return {CostOf(chains.first).bytes + CostOf(chains.second).bytes};
}

Cost CostOfAnyNode(const Tensor& node) {
  const std::string_view name = TheHost().op_desc(&node);
  const auto bytes_of = [](const Tensor* tensor) {
    return tensor == nullptr ? 0 : static_cast<double>(TheHost().nbytes(tensor));
  };
  // These touch only some rows of their table.
  if (name == kGetRows.name) return {2 * bytes_of(&node)};
  if (name == kSetRows.name) return {2 * bytes_of(node.sources()[0])};
  double bytes = bytes_of(&node);
  for (const Tensor* source : node.sources()) bytes += bytes_of(source);
  return {bytes};
}

}  // namespace

Work WorkOf(const Tensor& node) {
  if (!CanReach(&node) || !std::ranges::all_of(node.sources(), CanReach)) return LeftToGgml();
  if (auto product = ProductOf(node)) return *product;
  if (auto attention = AttentionOf(node)) return *attention;
  if (auto recurrence = RecurrenceOf(node)) return *std::move(recurrence);
  if (auto convolution = ConvolutionOf(node)) return *convolution;
  if (auto chain = ChainOf(node)) return *std::move(chain);
  if (auto concatenation = ConcatenationOf(node)) return *std::move(concatenation);
  if (auto rows = IndexedRowsOf(node)) return *rows;
  if (auto ranking = RankingOf(node)) return *ranking;
  return LeftToGgml();
}

void MakePlain(const Tensor& node, bool is_product) {
  const auto make_plain = [](const Tensor* tensor) {
    if (Weight* weight = tensor == nullptr ? nullptr : WeightOf(*tensor)) weight->MakePlain();
  };
  make_plain(&node);
  std::ranges::for_each(node.sources().subspan(is_product ? 1 : 0), make_plain);
}

Cost CostOf(const Work& work, const Tensor& node) {
  return std::visit(
      [&](const auto& each) {
        if constexpr (requires { CostOf(each); }) {
          return CostOf(each);
        } else {
          return CostOfAnyNode(node);
        }
      },
      work);
}

const char* Computer::Compute(const Work& work, const Threads& threads,
                              bool shares_activations) noexcept {
  constexpr const char* kNoMemory = "out of memory";
  try {
    const innertile_status status = std::visit(
        Overloaded{[](const LeftToGgml&) { return INNERTILE_UNSUPPORTED; },
                   [&](const Product& each) {
                     return multiplier_.Multiply(each, threads, shares_activations);
                   },
                   [&](const Attention& each) { return Attend(each, threads); },
                   [&](const Recurrence& each) { return Run(each, threads, scratch_); },
                   [&](const Chain& each) { return Run(each, threads, &angles_); },
                   [&](const TwoChains& each) {
                     const innertile_status first = Run(each.first, threads, &angles_);
                     return first == INNERTILE_OK ? Run(each.second, threads, &angles_) : first;
                   },
                   [&](const Ranking& each) {
                     Rank(each);
                     return INNERTILE_OK;
                   },
                   [&](const auto& each) { return Run(each, threads); }},
        work);
    if (status == INNERTILE_OK) return nullptr;
    return status == INNERTILE_OUT_OF_MEMORY ? kNoMemory : innertile_last_error();
  } catch (const std::exception&) {
    return kNoMemory;
  }
}

}  // namespace innertile::ggml

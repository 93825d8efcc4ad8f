#include "innertile/bench/bench_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/arguments.h"
#include "common/text.h"
#include "innertile/library_host.h"
#include "measure/library.h"
#include "measure/machine.h"
#include "measure/reference.h"
#include "measure/system.h"
#include "measure/table.h"
#include "model/arithmetic.h"
#include "model/block_format.h"

namespace innertile::tools {
namespace {

using measure::Product;
using measure::Table;
using measure::Text;

// Each height of a vector kernel, and of a matrix unit's, and enough rows to stage the weights.
constexpr auto kRows = std::to_array<int64_t>({1, 2, 3, 4, 5, 6, 7, 8, 17, 33, 100});
// These end in each vector of a panel.
constexpr auto kColumns = std::to_array<int64_t>({135, 153, 171, 189});

Table DescribeCpu(const Host& host) {
  Table table = {.title = "CPU", .columns = {"what", "found"}};
  const auto add = [&](const char* name, const std::string& value) {
    table.rows.push_back({.cells = {Text(name), Text(Printable(value))}});
  };
  add("CPU", measure::CpuName());
  add("features", FeatureNames(host.cpu_features));
  add("target", std::string(host.target.name));
  if (!host.amx_note.empty()) add("AMX", "given up: " + std::string(host.amx_note));
  add("caches", fmt::format("L1 {} KiB, L2 {} KiB", host.target.caches.l1 / kKiB,
                            host.target.caches.l2 / kKiB));
  add("threads", fmt::format("{} by default, on {} usable CPUs", host.default_threads, host.cores));
  add("NUMA nodes for weights", std::to_string(std::max<size_t>(host.weights_nodes.size(), 1)));
  add("system", measure::SystemName());
  return table;
}

Table CheckInstructions(int& failures) {
  Table table = {.title = "Instructions",
                 .columns = {"intrinsic", "against its model", "Gop/s"},
                 .notes = {"Each is compared with its portable model, bit for bit, on random "
                           "operands, and timed in a bare loop on one thread."}};
  measure::Machine one_core(1);
  for (const auto& [loop, agrees] : measure::CheckIntrinsics()) {
    const auto rates =
        measure::Alternate({one_core.Repeat(loop)}, {.rounds = 3, .turn_seconds = 0.005});
    table.rows.push_back(
        {.cells = {Text(std::string(loop.intrinsic)), Text(agrees ? "agrees" : "DIFFERS"),
                   measure::Billions(rates[0])}});
    if (!agrees) ++failures;
  }
  return table;
}

// Both operands by rows and by columns, and B packed and in place.
std::vector<Product> ProductsOf(innertile_type a, innertile_type b) {
  const bool blocks = measure::IsBlockFormat(b);
  std::vector<Product> products;
  for (const int64_t m : kRows) {
    for (int way = blocks ? 3 : 0; way < 5; ++way) {
      const int64_t n = kColumns[(m + way) % kColumns.size()];
      Product product = {.a = a, .b = b, .m = m, .n = n, .k = blocks ? 512 : 300 + m};
      product.a_by_columns = way == 1;
      product.b_by_columns = way >= 2;
      product.prepacked = way >= 3;
      product.in_place = way == 4;
      product.may_cycle = false;
      products.push_back(product);
    }
  }
  return products;
}

// The first wrong result, or nothing.
std::string FaultAmong(const std::vector<Product>& products) {
  for (const Product& product : products) {
    measure::Workload workload(product);
    measure::Multiplier multiplier(workload);
    measure::Contender contender = multiplier.MakeContender(1);
    const std::string fault =
        measure::Reference(workload, measure::DequantizeByOneHot).Check(contender);
    if (!fault.empty()) return fault + ", with " + multiplier.Explain(1);
  }
  return {};
}

Table CheckKernels(int& failures) {
  std::vector<OperandTypes> types;
  for (const char* name : {"f32", "f64", "f16", "bf16", "i16", "i8", "u8i8"}) {
    types.push_back(ParseTypes(name));
  }
  for (const BlockFormat& format : BlockFormats()) {
    if (measure::IsBlockFormat(format.type)) types.push_back({INNERTILE_F32, format.type});
  }
  Table table = {
      .title = "Kernels",
      .columns = {"types", "products", "against scalar sums"},
      .notes = {"The products have each height of tile, ragged edges, transposes, and "
                "weights packed and in place. They run the kernels that their plans choose."}};
  for (const OperandTypes& pair : types) {
    const std::vector<Product> products = ProductsOf(pair.a, pair.b);
    const std::string fault = FaultAmong(products);
    table.rows.push_back(
        {.cells = {Text(measure::TypesName(products[0])), Text(std::to_string(products.size())),
                   Text(fault.empty() ? "right" : "WRONG: " + fault)}});
    if (!fault.empty()) ++failures;
  }
  return table;
}

}  // namespace

void PrintReport(const std::function<void()>& print_speeds) {
  if (innertile_target() == nullptr) throw std::runtime_error(innertile_last_error());
  int failures = 0;
  fmt::print("## Innertile {}: hardware report\n\n", innertile_version());
  // At once, since on a faulty CPU what follows may crash.
  const auto print = [](const Table& table) {
    fmt::print("{}\n", measure::ToMarkdown(table));
    std::fflush(stdout);
  };
  print(DescribeCpu(LibraryHost()));
  print(CheckInstructions(failures));
  print(CheckKernels(failures));
  print_speeds();
  if (failures > 0)
    throw std::runtime_error(fmt::format("{} of the report's checks failed", failures));
}

}  // namespace innertile::tools

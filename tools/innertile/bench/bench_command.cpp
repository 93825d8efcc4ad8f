// `innertile bench`: the library's speed against the machine's limits, measured in the same rounds.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common/arguments.h"
#include "common/text.h"
#include "innertile/bench/bench_layers.h"
#include "innertile/bench/bench_report.h"
#include "innertile/commands.h"
#include "innertile/innertile.h"
#include "io/gguf.h"
#include "measure/library.h"
#include "measure/machine.h"
#include "measure/operands.h"
#include "measure/reference.h"
#include "measure/rounds.h"
#include "measure/system.h"
#include "measure/table.h"
#include "measure/workload.h"

namespace innertile::tools {
namespace {

using measure::Product;
using measure::Text;

constexpr int64_t kPromptTokens = 256;
constexpr std::array<Shape, 5> kDenseShapes = {
    {{1024, 1024, 1024}, {128, 3072, 768}, {16, 4096, 4096}, {1, 4096, 4096}, {64, 64, 64}}};
constexpr std::array<Shape, 3> kBlockShapes = {
    {{kPromptTokens, 8192, 2048}, {16, 8192, 2048}, {1, 8192, 2048}}};

struct Options {
  std::vector<std::string> types;
  std::string shape;
  int threads = 0;
  bool json = false;
  Operation operation;
  std::string model;
};

struct Case {
  Product product;
  std::string weights;  // which of a model's tensors have this shape and format
};

std::vector<Case> ChosenCases(const Options& options) {
  std::vector<std::string> names = options.types;
  if (names.empty()) names = {"f32", "f64", "f16", "bf16", "i16", "i8", "q4_0", "q8_0", "q4_k"};
  std::vector<Case> cases;
  for (const std::string& name : names) {
    const OperandTypes types = ParseTypes(name);
    const bool blocks = measure::IsBlockFormat(types.b);
    std::vector<Shape> shapes(kDenseShapes.begin(), kDenseShapes.end());
    if (blocks) shapes.assign(kBlockShapes.begin(), kBlockShapes.end());
    if (!options.shape.empty()) shapes = {ParseShape(options.shape, /*allow_dynamic=*/false)};
    for (const auto [m, n, k] : shapes) {
      if (!blocks) {
        cases.push_back({{.a = types.a, .b = types.b, .m = m, .n = n, .k = k}});
      } else if (!options.types.empty() || k % innertile_type_block_values(types.b) == 0) {
        cases.push_back({measure::ModelProduct(types.b, m, n, k)});
      }
    }
  }
  return cases;
}

// Embeddings are only looked up, unless the output matrix is tied to the tokens'.
bool IsMultiplied(const io::GgufModel& model, const io::GgufTensor& tensor) {
  if (tensor.shape.size() != 2 && tensor.shape.size() != 3) return false;
  if (std::ranges::min(tensor.shape) == 0) return false;
  if (tensor.name == "token_embd.weight") return model.FindTensor("output.weight") == nullptr;
  return std::ranges::none_of(
      std::array{".bias", "_embd.", "token_types", "norm", "conv", "ssm_a"},
      [&](const char* part) { return tensor.name.find(part) != std::string::npos; });
}

// "blk.7.ffn_up.weight" is "ffn_up".
std::string Role(std::string_view name) {
  if (name.ends_with(".weight")) name.remove_suffix(std::string_view(".weight").size());
  return Printable(name.substr(name.rfind('.') + 1));
}

Product LayerProduct(const io::GgufModel& model, const io::GgufTensor& tensor) {
  Product product =
      measure::ModelProduct(tensor.type, 1, tensor.shape.rbegin()[1], tensor.shape.back());
  if (tensor.shape.size() == 3) {
    // Matrices that are not experts, such as one for each attention head, all serve every token.
    const bool routed = tensor.name.find("exps") != std::string::npos;
    const int64_t count = tensor.shape.front();
    product.experts = count;
    product.used =
        routed ? std::clamp<int64_t>(model.ExpertsUsed().value_or(count), 1, count) : count;
    if (!routed || tensor.name.find("down") != std::string::npos) product.a_slots = product.used;
  }
  return product;
}

std::vector<Case> ModelCases(const std::string& path, std::vector<std::string>& notes) {
  struct Group {
    Product product;
    std::vector<std::string> roles;
    int count = 0;
  };
  const auto add_once = [](std::vector<std::string>& list, const std::string& item) {
    if (std::ranges::find(list, item) == list.end()) list.push_back(item);
  };
  const io::GgufModel model(path);
  std::vector<Group> groups;
  std::vector<std::string> unsupported;
  for (const io::GgufTensor& tensor : model.tensors()) {
    if (!IsMultiplied(model, tensor)) continue;
    if (innertile_type_name(tensor.type) == nullptr || measure::IsInteger(tensor.type) ||
        tensor.type == INNERTILE_F64) {
      add_once(unsupported, tensor.type_name);
      continue;
    }
    const Product product = LayerProduct(model, tensor);
    auto group = std::ranges::find(groups, product, &Group::product);
    if (group == groups.end()) group = groups.insert(group, {.product = product});
    add_once(group->roles, Role(tensor.name));
    ++group->count;
  }
  const std::string formats = fmt::format("{}", fmt::join(unsupported, ", "));
  if (groups.empty()) {
    throw std::runtime_error(
        fmt::format("{} has no weight matrix{}", path,
                    formats.empty() ? "" : " in a supported format, only " + formats));
  }
  if (!formats.empty()) notes.push_back("Left out, as their format is not supported: " + formats);
  notes.push_back(fmt::format(
      "M={} is a prompt and M=1 is decoding. The weights are random, in the model's formats. "
      "Gop/s is with a packed copy, and in place they are read from a mapped temporary file.",
      kPromptTokens));

  std::vector<Case> cases;
  for (Group& group : groups) {
    for (const int64_t m : {kPromptTokens, int64_t{1}}) {
      group.product.m = m;
      group.product.in_place = true;
      cases.push_back(
          {.product = group.product,
           .weights = fmt::format("{} ({})", fmt::join(group.roles, ", "), group.count)});
    }
  }
  return cases;
}

measure::Contender CheckedContender(measure::Multiplier& multiplier, measure::Workload& workload,
                                    int threads) {
  measure::Contender contender = multiplier.MakeContender(threads);
  const std::string fault =
      measure::Reference(workload, measure::DequantizeByOneHot).Check(contender);
  if (!fault.empty()) {
    const Product& product = workload.product();
    throw std::runtime_error(fmt::format("wrong result for {} {}: {}", measure::TypesName(product),
                                         measure::ShapeName(product), fault));
  }
  return contender;
}

// Weights in place are measured beside their packed copy, which the other cells are about.
measure::Row MeasureProduct(const Product& product, int threads, measure::Machine& machine) {
  measure::Workload workload(product);
  measure::Multiplier multiplier = measure::Multiplier::Packing(workload);
  std::vector<measure::Contender> contenders = {CheckedContender(multiplier, workload, threads)};
  // A floating-point layer with narrower weights has no faster instruction than f32's.
  const bool blocks = measure::IsBlockFormat(product.b);
  contenders.push_back(
      machine.Peak(product.a, product.b_by_columns && !blocks ? product.a : product.b));
  const auto streamed = static_cast<double>(measure::StreamedBytes(product));
  if (streamed > 0) contenders.push_back(machine.ReadBandwidth());
  measure::Multiplier in_place(workload);
  if (product.in_place) contenders.push_back(CheckedContender(in_place, workload, threads));
  const auto rates = measure::Alternate(contenders, {.rounds = 5});

  measure::Row row = {
      .cells = {Text(measure::TypesName(product)), Text(measure::ShapeName(product)),
                measure::Billions(rates[0]), measure::Billions(rates[1]),
                measure::Percent(measure::Ratio(rates[0], rates[1])), Text(""), Text("")},
      .plan = multiplier.Explain(threads)};
  if (streamed > 0) {
    measure::Samples bytes = rates[0];
    for (double& rate : bytes) rate *= streamed / measure::Operations(product);
    row.cells.rbegin()[1] = measure::Billions(bytes);
    row.cells.back() = measure::Percent(measure::Ratio(bytes, rates[2]));
  }
  if (product.in_place) {
    row.cells.insert(
        row.cells.begin() + 3,
        {measure::Billions(rates.back()), measure::Times(measure::Ratio(rates.back(), rates[0]))});
  }
  return row;
}

void AddMethodNotes(const std::vector<Case>& cases, std::vector<std::string>& notes) {
  std::string checks = "Each result was checked before it was timed.";
  if (std::ranges::any_of(cases,
                          [](const Case& c) { return measure::IsBlockFormat(c.product.b); })) {
    checks += " Block formats were checked against the library's own decoding, by one-hot rows.";
  }
  notes.push_back(checks + " Shares are medians of five rounds, with their range.");
}

void MeasureProducts(const Options& options, int threads, measure::Table& table) {
  table.columns = {"types", "M×N×K", "Gop/s", "peak", "of peak"};
  const bool has_model = !options.model.empty();
  if (has_model) table.columns.insert(table.columns.begin() + 3, {"in place", "of packed"});
  const std::vector<Case> cases =
      has_model ? ModelCases(options.model, table.notes) : ChosenCases(options);
  AddMethodNotes(cases, table.notes);
  for (const Case& one : cases) measure::Validate(one.product);
  if (std::ranges::any_of(cases, [](const Case& one) { return StreamedBytes(one.product) > 0; })) {
    table.columns.insert(table.columns.end(), {"GB/s", "of DRAM"});
  }
  const size_t figures = table.columns.size();
  if (has_model) table.columns.emplace_back("weights (count)");

  measure::Machine machine(threads);
  for (const Case& one : cases) {
    measure::ShowProgress(fmt::format("{}/{}: {} {}", table.rows.size() + 1, cases.size(),
                                      measure::TypesName(one.product),
                                      measure::ShapeName(one.product)));
    try {
      table.rows.push_back(MeasureProduct(one.product, threads, machine));
    } catch (...) {
      measure::ShowProgress("");
      throw;
    }
    table.rows.back().cells.resize(figures);
    if (has_model) table.rows.back().cells.push_back(Text(one.weights));
  }
  measure::ShowProgress("");
}

void RunBench(const Options& options) {
  if (innertile_target() == nullptr) throw std::runtime_error(innertile_last_error());
  const int threads = options.threads > 0 ? options.threads : innertile_num_threads();
  measure::Table table = {.title =
                              fmt::format("{}, {} kernels, {} thread{}", measure::CpuName(),
                                          innertile_target(), threads, threads == 1 ? "" : "s")};
  if (options.operation.IsProduct()) {
    MeasureProducts(options, threads, table);
  } else {
    std::optional<Shape> shape;
    if (!options.shape.empty()) shape = ParseShape(options.shape, /*allow_dynamic=*/false);
    MeasureLayers(options.operation, options.types, shape, threads, table);
  }
  if (!options.json) {
    fmt::print("{}", measure::ToMarkdown(table));
    return;
  }
  nlohmann::ordered_json json = {{"cpu", measure::CpuName()},
                                 {"innertile", innertile_version()},
                                 {"target", innertile_target()},
                                 {"threads", threads}};
  json.update(measure::ToJson(table));
  fmt::print("{}\n", json.dump(2));
}

}  // namespace

void AddBenchCommand(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App* command =
      app.add_subcommand("bench", "Measure speed against this machine's peak and memory bandwidth");
  CLI::Option* model = command->add_option(
      "model", options->model, "A GGUF file: measure each of its weight shapes and formats");
  command->add_option("--types", options->types, "Such as f32, i8 or q4_k; commas join several")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(model);
  command->add_option("--shape", options->shape, "MxNxK")->excludes(model);
  options->operation.AddFlags(*command, {model});
  command->add_option("--threads", options->threads, "Default: INNERTILE_THREADS, or all cores")
      ->check(CLI::Range(1, 1024));
  command->add_flag("--json", options->json, "Print JSON, with each product's plan");
  const CLI::Option* report = command->add_flag("--report")
                                  ->description("Print a page to send in, with a self-check")
                                  ->excludes("--json");
  const auto run = [options] { RunBench(*options); };
  command->callback([=] { report->count() > 0 ? PrintReport(run) : run(); });
}

}  // namespace innertile::tools

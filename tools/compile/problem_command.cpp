#include <fmt/core.h>

#include <filesystem>
#include <iostream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "codegen/compiled/compile_problem.h"
#include "common/named_problem.h"
#include "compile/commands.h"
#include "compile/header.h"
#include "io/input_file.h"
#include "io/output_file.h"
#include "model/public_types.h"
#include "plan/plan.h"
#include "platform/host.h"

namespace innertile::tools {
namespace {

struct Options {
  std::string types;
  std::string shape = "?x?x?";
  std::string target;
  std::string result;
  std::string epilogue;
  std::string tile;
  std::string header;
  std::vector<std::string> ukernel_files;
  bool portable = false;
  bool quiet = false;
  CompiledProblem problem;
  CompileOptions compile = {.name = "matmul"};
  Destination destination;
};

Target HostTarget() {
  const Host host = DetectHostWithAmx();
  if (!host.error.empty()) throw std::runtime_error(host.error);
  return host.target;
}

std::string ReadFile(const std::string& path) {
  constexpr size_t kMostBytes = size_t{64} << 20;
  try {
    io::InputFile file(path);
    return std::string(io::AsText(file.Prefix(kMostBytes)));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", path, error.what()));
  }
}

std::pair<int64_t, int64_t> ParseTile(const std::string& text) {
  try {
    const Shape shape = ParseShape(text + "x1", false);
    return {shape.m, shape.n};
  } catch (const std::runtime_error&) {
    throw std::runtime_error(fmt::format("bad tile '{}': expected MxN, such as 6x16", text));
  }
}

// Packed weights are private to a process, so no object can take them; their code can still be
// read.
void ShowBlockKernels(const Options& options, const OperandTypes& types, Shape shape) {
  if (options.destination.output == EmittedForm::kObject || !options.epilogue.empty() ||
      !options.tile.empty() || !options.problem.intrinsic.empty()) {
    throw std::runtime_error(
        "block formats run from the library, which packs their weights; --emit asm or ir shows "
        "its kernels, and takes only --shape and --target");
  }
  for (int64_t* size : {&shape.m, &shape.n, &shape.k}) {
    if (*size == kDynamic) *size = 4096;
  }
  const NamedProblem named = MakeProblem(types, shape, options.problem.target, true);
  const Plan plan = MakePlan(named.problem, options.problem.target, 1);
  Module module(ArchitectureOf(options.problem.target.features), options.destination.system);
  for (const Operand& operand : {plan.tiling.lhs, plan.tiling.rhs}) {
    if (!operand.IsStaged()) continue;
    DefineKernel(module, StagingKeyOf(operand, options.problem.target.features),
                 Instructions::kReal);
  }
  DefineKernel(module, TileKey(plan.tiling), Instructions::kReal);
  Write(module.Compile(options.destination.output), options.destination);
}

std::string HeaderPath(const Options& options) {
  const Destination& destination = options.destination;
  std::filesystem::path path = options.header;
  if (path.empty()) {
    const auto status = std::filesystem::status(destination.path);
    const bool is_file = destination.path != "-" && (!exists(status) || is_regular_file(status));
    if (destination.output != EmittedForm::kObject || !is_file) return "";
    path = std::filesystem::path(destination.path).replace_extension(".h");
  }
  if (weakly_canonical(absolute(path)) ==
      std::filesystem::weakly_canonical(std::filesystem::absolute(destination.path))) {
    throw std::runtime_error(
        fmt::format("the code and its header would both be {}", path.string()));
  }
  return path;
}

void CompileProblem(Options& options) {
  if (options.types.empty()) throw CLI::RequiredError("--types");
  CheckSymbolName(options.compile.name);
  const OperandTypes types = ParseTypes(options.types);
  const Shape shape = ParseShape(options.shape, true);
  CompiledProblem& problem = options.problem;
  const bool for_host = options.target.empty() || options.target == "native";
  problem.target = for_host ? HostTarget() : ParseTarget(options.target);
  if (IsBlockFormat(types.b)) return ShowBlockKernels(options, types, shape);

  problem.a = ElementOf(types.a);
  problem.b = ElementOf(types.b);
  problem.m = shape.m;
  problem.n = shape.n;
  problem.k = shape.k;
  const innertile_type result = options.result.empty() ? 0 : ParseType(options.result);
  if (IsBlockFormat(result)) throw std::runtime_error("--out-type cannot be a block format");
  problem.epilogue = ParseEpilogue(options.epilogue, Accumulator(problem.a), ElementOf(result));
  if (!options.tile.empty()) problem.tile = ParseTile(options.tile);
  options.compile.system = options.destination.system;
  if (options.portable) options.compile.instructions = Instructions::kPortable;
  for (const std::string& path : options.ukernel_files) {
    options.compile.own_ukernels.push_back({path, ReadFile(path)});
  }

  const CompiledModule compiled = CompileProblem(problem, options.compile);
  DefineEntryPoint(problem, options.compile.name, compiled);
  const std::string code = compiled.module->Compile(options.destination.output);
  const std::string header_path = HeaderPath(options);
  // Opened once before the code is written, so that a bad path leaves neither file.
  if (!header_path.empty()) const io::OutputFile trial(header_path);
  Write(code, options.destination);
  if (!header_path.empty()) {
    Write(HeaderText(problem, options.compile.name, compiled),
          {.output = EmittedForm::kAssembly, .path = header_path});
  }
  if (!options.quiet) std::cerr << "innertile-compile: " << compiled.plan << '\n';
}

}  // namespace

void AddProblemOptions(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  app.add_option("--types", options->types, "f32, f64, f16, bf16, i16, i8 or u8i8 (required)");
  app.add_option("--shape", options->shape, "MxNxK, where ? is dynamic; default: all are");
  app.add_flag("--transpose-a", options->problem.transpose_a, "A is stored as KxM");
  app.add_flag("--transpose-b", options->problem.transpose_b, "B is stored as NxK");
  app.add_option("--epilogue", options->epilogue, "Steps in order, such as bias,gelu,add");
  app.add_option("--out-type", options->result, "The type of C; default: that of the sums");
  app.add_option("--target", options->target, "A CPU by LLVM's name; default: this one");
  app.add_option("--intrinsic", options->problem.intrinsic, "Such as avx2_1x8x1_f32_f32");
  app.add_option("--tile", options->tile, "MxN of the sums that stay in registers");
  app.add_flag("--ukernels", options->compile.ukernels, "Use the built-in hand-written kernels");
  app.add_option("--ukernel-file", options->ukernel_files, "Use your own, from LLVM bitcode");
  app.add_option("--stack-budget", options->compile.stack_budget, "In bytes; default: 32768")
      ->transform(CLI::AsSizeValue(false));
  app.add_flag("--portable", options->portable, "Use the intrinsic's model, to run on this CPU");
  app.add_option("--name", options->compile.name, "Of the C function; default: matmul");
  AddDestinationOptions(app, options->destination);
  app.add_option("--header", options->header, "Default: beside an object file, ending in .h");
  app.add_flag("-q,--quiet", options->quiet, "Do not print the plan");
  app.callback([options, &app] {
    if (app.get_subcommands().empty()) CompileProblem(*options);
  });
}

}  // namespace innertile::tools

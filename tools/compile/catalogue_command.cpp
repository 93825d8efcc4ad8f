#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "codegen/kernels.h"
#include "common/named_problem.h"
#include "compile/commands.h"
#include "plan/catalogue.h"

namespace innertile::tools {
namespace {

struct Options {
  std::string kind;
  int shard = 1;
  int shards = 1;
  std::string architecture;
  std::vector<std::string> targets;
  std::string only;
  Destination destination;
};

const Architecture& ChosenArchitecture(const Options& options) {
  if (options.architecture.empty() && !options.targets.empty()) {
    return ArchitectureOf(ParseTarget(options.targets[0]).features);
  }
  const auto found = std::ranges::find(Architectures(), options.architecture, &Architecture::name);
  return found == Architectures().end() ? HostArchitecture() : *found;
}

std::set<Features> FeatureSets(const Options& options) {
  const Architecture& architecture = ChosenArchitecture(options);
  std::set<Features> sets;
  for (const std::string& name : options.targets) {
    const Features features = ParseTarget(name).features;
    if (!Has(features, architecture.baseline)) {
      throw std::runtime_error(name + " is no " + std::string(architecture.name) + " target");
    }
    sets.insert(features);
  }
  if (sets.empty()) {
    for (const Target& target : Targets()) {
      if (Has(target.features, architecture.baseline)) sets.insert(target.features);
    }
  }
  // The baseline runs everywhere, so it needs no models.
  if (options.kind == "portable") sets.erase(HostArchitecture().baseline);
  return sets;
}

std::map<uint64_t, KernelKey> KeysByCode(const Options& options) {
  std::map<uint64_t, KernelKey> keys;
  const auto add = [&](const KernelKey& key) {
    if (SymbolName(key).find(options.only) != std::string::npos) keys.emplace(Code(key), key);
  };
  if (options.kind == "bare") {
    for (const Intrinsic& row : Intrinsics()) {
      if (!Has(row.needs, ChosenArchitecture(options).baseline)) continue;
      add(PeakKey{&row});
      add(StepKey{&row});
    }
    return keys;
  }
  for (const Features features : FeatureSets(options)) {
    for (const KernelKey& key : CatalogueKeys(features)) add(key);
  }
  return keys;
}

void EmitCatalogue(const Options& options) {
  const Instructions instructions =
      options.kind == "portable" ? Instructions::kPortable : Instructions::kReal;
  Module module(ArchitectureFor(ChosenArchitecture(options).baseline, instructions),
                options.destination.system);
  std::vector<DataWord> entries;  // as CatalogueEntry
  // The real catalogue has some of the bare one's functions, and a program may link both.
  const Linkage linkage =
      options.kind == "bare" && options.shards == 1 ? Linkage::kPrivate : Linkage::kLibrary;
  int number = 0;
  for (const auto& [code, key] : KeysByCode(options)) {
    if (number++ % options.shards + 1 == options.shard)
      DefineKernel(module, key, instructions, linkage);
    entries.insert(entries.end(), {static_cast<int64_t>(code), SymbolName(key)});
  }
  entries.resize(entries.size() + 2);
  if (options.shard == 1) {
    module.DefineWords(options.kind == "bare" ? "innertile_bare_catalogue" : "innertile_catalogue",
                       Linkage::kLibrary, entries);
  }
  Write(module.Compile(options.destination.output), options.destination);
}

}  // namespace

void AddCatalogueCommand(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("catalogue", "Emit the library's kernels, for its build");
  command
      .add_option("KIND", options->kind,
                  "The kernels, their portable models, or each intrinsic by itself")
      ->required()
      ->check(CLI::IsMember({"real", "portable", "bare"}));
  command.add_option("--shard", options->shard, "Which part, from 1")->check(CLI::PositiveNumber);
  command.add_option("--shards", options->shards, "Of how many")->check(CLI::PositiveNumber);
  std::vector<std::string> architectures;
  for (const Architecture& each : Architectures()) architectures.emplace_back(each.name);
  command.add_option("--architecture", options->architecture, "Default: the targets', or this one")
      ->check(CLI::IsMember(architectures));
  command.add_option("--targets", options->targets, "Default: all")->delimiter(',');
  command.add_option("--only", options->only, "Only kernels with this in their name");
  AddDestinationOptions(command, options->destination);
  command.callback([options] { EmitCatalogue(*options); });
}

}  // namespace innertile::tools

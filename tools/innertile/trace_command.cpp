#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>

#include "common/text.h"
#include "innertile/commands.h"
#include "innertile/trace_summary.h"
#include "io/utf8_path.h"

namespace innertile::tools {
namespace {

// A longer name sticks out, and does not widen every line.
constexpr size_t kWidestColumn = 48;

TraceSummary ReadTrace(const std::string& path) {
  try {
    if (path == "-") return SummarizeTrace(std::cin);
    std::ifstream file(io::Utf8Path(path), std::ios::binary);
    file.peek();  // A folder opens, and fails only when read.
    if (!file) throw std::runtime_error(std::generic_category().message(errno));
    return SummarizeTrace(file);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", path, error.what()));
  }
}

void PrintTrace(const std::string& path) {
  const TraceSummary summary = ReadTrace(path);
  size_t name_width = 4;
  size_t shape_width = 5;
  for (const auto& [where, work] : summary.work) {
    name_width = std::clamp(Printable(work.name).size(), name_width, kWidestColumn);
    shape_width = std::clamp(work.shape.size(), shape_width, kWidestColumn);
  }
  const auto print_line = [&](const auto& process, const auto& call, const std::string& name,
                              const std::string& shape, const auto& thread, const auto& chunks,
                              const std::string& time) {
    fmt::print("{:>7}  {:>6}  {:<{}}  {:<{}}  {:>7}  {:>6}  {:>12}\n", process, call,
               Printable(name), name_width, Printable(shape), shape_width, thread, chunks, time);
  };
  print_line("process", "call", "name", "shape", "thread", "chunks", "microseconds");
  for (const auto& [where, work] : summary.work) {
    print_line(where.process, where.call, work.name, work.shape, where.thread, work.chunks,
               fmt::format("{:.1f}", work.microseconds));
  }
  if (summary.cut_short) {
    std::cerr << fmt::format("innertile: {} ends inside an event, which is left out\n",
                             Printable(path));
  }
}

}  // namespace

void AddTraceCommand(CLI::App& app) {
  const auto path = std::make_shared<std::string>();
  CLI::App& command =
      *app.add_subcommand("trace", "Show how the threads shared the work, from a trace");
  command.add_option("FILE", *path, "Written under INNERTILE_TRACE=FILE")->required();
  command.callback([path] { PrintTrace(*path); });
}

}  // namespace innertile::tools

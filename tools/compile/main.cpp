#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>

#include "codegen/ir/module.h"
#include "common/text.h"
#include "compile/commands.h"

int main(int argc, char** argv) {
  const auto report = [](const std::exception& error, int status) {
    std::cerr << "innertile-compile: " << innertile::tools::Printable(error.what()) << '\n';
    return status;
  };
  try {
    innertile::EnableOtherArchitectures();
    CLI::App app("Compiles one matrix multiplication for one CPU.", "innertile-compile");
    app.require_subcommand(0, 1);
    innertile::tools::AddProblemOptions(app);
    innertile::tools::AddCatalogueCommand(app);
    try {
      app.parse(argc, argv);
    } catch (const CLI::Success& help) {
      return app.exit(help);
    }
    return 0;
  } catch (const CLI::ParseError& error) {
    return report(error, 2);
  } catch (const std::exception& error) {
    return report(error, 1);
  }
}

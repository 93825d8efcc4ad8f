// What `innertile-compile` does. Failures are std::exceptions, whose text main() prints.
#ifndef INNERTILE_TOOLS_COMPILE_COMMANDS_H_
#define INNERTILE_TOOLS_COMPILE_COMMANDS_H_

#include <CLI/CLI.hpp>
#include <string>

#include "codegen/ir/module.h"

namespace innertile::tools {

struct Destination {
  EmittedForm output = EmittedForm::kObject;
  System system = System::kLinux;
  std::string path = "-";
};

// --emit, --system and -o.
void AddDestinationOptions(CLI::App& command, Destination& destination);
// The files appear whole or not at all.
void Write(const std::string& bytes, const Destination& destination);

// The command with no name: one problem.
void AddProblemOptions(CLI::App& app);

// The build's command: the kernels of the library.
void AddCatalogueCommand(CLI::App& app);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_COMPILE_COMMANDS_H_

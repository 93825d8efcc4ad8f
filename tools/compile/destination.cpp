#include <map>
#include <stdexcept>
#include <string>

#include "compile/commands.h"
#include "io/output_file.h"

namespace innertile::tools {

void AddDestinationOptions(CLI::App& command, Destination& destination) {
  const std::map<std::string, EmittedForm> outputs = {
      {"ir", EmittedForm::kIr}, {"asm", EmittedForm::kAssembly}, {"obj", EmittedForm::kObject}};
  command
      .add_option_function<std::string>(
          "--emit",
          [&destination, outputs](const std::string& name) {
            destination.output = outputs.at(name);
          },
          "LLVM IR, assembly or an object file")
      ->check(CLI::IsMember(outputs));
  command
      .add_option_function<std::string>(
          "--system",
          [&destination](const std::string& name) {
            destination.system = name == "windows" ? System::kWindows : System::kLinux;
          },
          "Where the code will run; default: linux")
      ->transform(CLI::IsMember({"linux", "windows"}, CLI::ignore_case));
  command.add_option("-o,--output", destination.path, "Default: the standard output");
}

void Write(const std::string& bytes, const Destination& destination) {
  io::OutputFile file(destination.path);
  if (destination.output == EmittedForm::kObject && file.IsTerminal()) {
    throw std::runtime_error("an object file is not for a terminal; give -o FILE or --emit asm");
  }
  file.Write(bytes);
  file.Commit();
}

}  // namespace innertile::tools

// A module is a set of generated functions, from their IR to assembly or object code.
#ifndef INNERTILE_CODEGEN_IR_MODULE_H_
#define INNERTILE_CODEGEN_IR_MODULE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "codegen/ir/ir.h"
#include "model/arithmetic.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace innertile {

inline constexpr int64_t kDefaultStackBudget = 32 * kKiB;

enum class EmittedForm : uint8_t { kIr, kAssembly, kObject };

// The system decides the calling convention, the stack probes, the unwind data and the object
// format.
enum class System : uint8_t { kLinux, kWindows };

enum class Linkage : uint8_t {
  kLibrary,  // other modules of the same library see it
  kPrivate,
  kPublic,
};

struct Signature {
  std::string name;
  std::string llvm_features;
  std::vector<ir::Type> parameters;
  std::optional<ir::Type> result;
  Linkage linkage = Linkage::kLibrary;
  int64_t stack_budget = kDefaultStackBudget;
};

// A word is 64 bits of data: a number, or the address of a symbol.
using DataWord = std::variant<int64_t, std::string>;

// Failures throw std::exception.
class Module {
 public:
  explicit Module(const Architecture& architecture, System system = System::kLinux);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  // `body` writes the function with the vocabulary of ir.h, and gives its result, if it has one.
  void Define(const Signature& signature, const std::function<ir::Value(const ir::Values&)>& body);

  // A symbol that this module lacks is a function of another module of the library.
  void DefineWords(const std::string& name, Linkage linkage, std::span<const DataWord> words);
  void DefineText(const std::string& name, const std::string& text);

  // Opens the module for linking code that no emitter wrote. Its loops are then unrolled too.
  llvm::Module& OpenToForeignCode();

  std::string Compile(EmittedForm output);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Call this before the first Module, to compile for more than this program's own architecture.
void EnableOtherArchitectures();

// The target's features, as LLVM names them, such as "bmi2".
std::set<std::string> LlvmFeaturesOf(const Target& target);

// The features of the CPU that this program runs on, as LLVM spells them.
std::string HostLlvmFeatures();

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_IR_MODULE_H_

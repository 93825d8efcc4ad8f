// A set of generated functions, from their IR to assembly or object code.
#ifndef INNERTILE_CODEGEN_MODULE_H_
#define INNERTILE_CODEGEN_MODULE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "codegen/ir.h"
#include "model/arithmetic.h"

namespace innertile {

inline constexpr int64_t kDefaultStackBudget = 32 * kKiB;

enum class Output : uint8_t { kIr, kAssembly, kObject };

// Failures throw std::exception.
class Module {
 public:
  explicit Module(int64_t stack_budget = kDefaultStackBudget);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  // Defines a function that returns nothing. `body` writes it with the vocabulary of ir.h.
  void Define(const std::string& name, const std::string& llvm_features,
              const std::vector<ir::Type>& parameters,
              const std::function<void(const ir::Values&)>& body);

  // Defines an array of CatalogueEntry. The functions may come from other modules.
  void DefineTable(const std::string& name,
                   std::span<const std::pair<uint64_t, std::string>> entries);

  std::string Compile(Output output);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The features of the CPU that this program runs on, as LLVM spells them.
std::string HostLlvmFeatures();

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_MODULE_H_

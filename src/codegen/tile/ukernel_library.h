// Hand-written tile kernels, as LLVM bitcode. docs/ukernels.md has their contract.
#ifndef INNERTILE_CODEGEN_TILE_UKERNEL_LIBRARY_H_
#define INNERTILE_CODEGEN_TILE_UKERNEL_LIBRARY_H_

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "codegen/ir/module.h"
#include "codegen/ir/vectors.h"
#include "model/intrinsic.h"

namespace innertile {

class UkernelLibrary {
 public:
  // The library starts with the built-in ukernels that the target can run.
  explicit UkernelLibrary(const Target& target);

  // Added ukernels replace any with the same names. The bitcode must outlive the library. This
  // throws std::invalid_argument, naming `origin` and the function.
  void Add(std::string_view origin, std::string_view bitcode);

  [[nodiscard]] std::set<std::string> Symbols() const;
  [[nodiscard]] const std::string& LlvmFeaturesOf(const std::string& symbol) const;

  // Makes `symbol` a function that is always inlined, and compiled for `llvm_features`.
  void Link(const std::string& symbol, const Intrinsic& intrinsic, const Machine& machine,
            const std::string& llvm_features, Module& module) const;

 private:
  struct Entry {
    std::string_view bitcode;
    std::string llvm_features;
  };

  void Read(std::string_view origin, std::string_view bitcode, bool all_must_run);

  Target target_;
  std::map<std::string, Entry> entries_;
};

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_TILE_UKERNEL_LIBRARY_H_

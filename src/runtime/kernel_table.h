// Finds generated functions by their keys.
#ifndef INNERTILE_RUNTIME_KERNEL_TABLE_H_
#define INNERTILE_RUNTIME_KERNEL_TABLE_H_

#include <cstdint>
#include <stdexcept>
#include <unordered_map>

#include "model/kernel_abi.h"
#include "model/kernel_key.h"

namespace innertile {

class KernelTable {
 public:
  explicit KernelTable(const CatalogueEntry* entries) {
    for (; entries->code != 0; ++entries) functions_.emplace(entries->code, entries->function);
  }

  [[nodiscard]] bool Contains(const KernelKey& key) const { return functions_.contains(Code(key)); }

  template <typename Function>
  [[nodiscard]] Function* Find(const KernelKey& key) const {
    const auto found = functions_.find(Code(key));
    if (found == functions_.end()) {
      throw std::out_of_range("this build lacks the kernel " + SymbolName(key));
    }
    return reinterpret_cast<Function*>(found->second);
  }

 private:
  std::unordered_map<uint64_t, void (*)()> functions_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_KERNEL_TABLE_H_

// Finds ggml's functions by name, so that one binary links against no release.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_LIBRARY_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_LIBRARY_H_

#include <optional>
#include <stdexcept>
#include <string>

#include "platform/libraries.h"

namespace innertile::ggml {

// The library that holds an address, with those that it links, even if it was loaded RTLD_LOCAL.
class Library {
 public:
  explicit Library(const void* address);

  // Looks there and then in the global scope, but never in the plug-in. Null if there is none.
  [[nodiscard]] void* Find(const char* name) const;
  // The same for a function that the plug-in stands in for, which must be somewhere. After a tail
  // call, the seeming caller need not link it.
  [[nodiscard]] void* FindOriginal(const char* name) const;

  template <typename Function>
  void BindOptional(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(Find(name));
  }

  template <typename Function>
  void Bind(Function*& function, const char* name) const {
    BindOptional(function, name);
    if (function == nullptr) throw std::runtime_error(std::string("this ggml exports no ") + name);
  }

 private:
  std::optional<os::Library> library_;  // kept: its functions are in use until the process ends
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_LIBRARY_H_

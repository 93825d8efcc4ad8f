// Finds ggml's functions by name, so that one binary links against no release.
#ifndef INNERTILE_INTEGRATIONS_GGML_LIBRARY_H_
#define INNERTILE_INTEGRATIONS_GGML_LIBRARY_H_

#include <stdexcept>
#include <string>

namespace innertile::ggml {

// The library that holds an address, with those that it links, even if it was loaded RTLD_LOCAL.
class Library {
 public:
  explicit Library(const void* address);

  // Looks there and then in the whole process, but never in the plug-in. Null if there is none.
  [[nodiscard]] void* Find(const char* name) const;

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
  void* handle_ = nullptr;  // never closed: the functions are in use until the process ends
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_LIBRARY_H_

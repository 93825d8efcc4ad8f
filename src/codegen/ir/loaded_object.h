// An object file, linked into this process. Its pages are written first and made executable after,
// and are never both.
#ifndef INNERTILE_CODEGEN_IR_LOADED_OBJECT_H_
#define INNERTILE_CODEGEN_IR_LOADED_OBJECT_H_

#include <memory>
#include <string>

namespace innertile {

// Gives the address of `symbol`, which keeps the object loaded. Throws std::runtime_error.
std::shared_ptr<const void> LoadObject(const std::string& object, const std::string& symbol);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_IR_LOADED_OBJECT_H_

// Names the files that people pass by mistake.
#ifndef INNERTILE_TOOLS_IO_FOREIGN_FILE_H_
#define INNERTILE_TOOLS_IO_FOREIGN_FILE_H_

#include <string_view>

#include "io/input_file.h"

namespace innertile::io {

// Throws unless the file begins with `magic`, or ends inside it. The error says what the file is
// instead and what to do about it, or that its format is unknown.
void RequireFormat(InputFile& file, std::string_view magic, std::string_view format);

}  // namespace innertile::io

#endif  // INNERTILE_TOOLS_IO_FOREIGN_FILE_H_

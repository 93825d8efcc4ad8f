// What the plug-in tells its user. It goes to stderr, since llama.cpp's programs hide ggml's log.
#ifndef INNERTILE_INTEGRATIONS_GGML_NOTICE_H_
#define INNERTILE_INTEGRATIONS_GGML_NOTICE_H_

#include <string>

namespace innertile::ggml {

// One line, unless INNERTILE_VERBOSE is turned off.
void Notice(const std::string& text);
// The same, unless this very line has been given before.
void NoticeOnce(const std::string& text);

// For failures that ggml's interface has no way to return.
[[noreturn]] void Abort(const std::string& text);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NOTICE_H_

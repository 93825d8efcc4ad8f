// Gives the command the arguments and streams that it has on Linux: UTF-8, and bytes as they are.
#include <fcntl.h>
#include <fmt/core.h>
#include <io.h>

#include <cstdio>
#include <iostream>
#include <span>
#include <streambuf>
#include <string>
#include <string_view>
#include <vector>

#include "innertile/commands.h"
#include "platform/windows/win32.h"

namespace {

// fmt gives a console UTF-16, which it shows whatever its code page.
class ThroughFmt : public std::streambuf {
 public:
  ThroughFmt(std::ostream& stream, FILE* file)
      : stream_(stream), file_(file), before_(stream.rdbuf(this)) {}
  ~ThroughFmt() override { stream_.rdbuf(before_); }

 private:
  std::streamsize xsputn(const char* text, std::streamsize size) override {
    fmt::print(file_, "{}", std::string_view(text, size));
    return size;
  }
  int overflow(int letter) override {
    if (letter != EOF) fmt::print(file_, "{}", static_cast<char>(letter));
    return 0;
  }
  int sync() override { return std::fflush(file_); }

  std::ostream& stream_;
  FILE* file_;
  std::streambuf* before_;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): Windows fixes the name.
int wmain(int argc, wchar_t** argv) {
  for (FILE* file : {stdin, stdout, stderr}) _setmode(_fileno(file), _O_BINARY);
  // Microsoft's library holds back what goes to a stderr that is not a console.
  std::setvbuf(stderr, nullptr, _IONBF, 0);
  const ThroughFmt output(std::cout, stdout);
  const ThroughFmt errors(std::cerr, stderr);
  std::vector<std::string> words;
  for (const wchar_t* word : std::span(argv + 1, argv + argc)) {
    words.push_back(innertile::os::ToUtf8(word));
  }
  return innertile::tools::Main(words);
}

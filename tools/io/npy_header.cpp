#include "io/npy_header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace innertile::io {
namespace {

constexpr size_t kLengthOffset = 8;
constexpr size_t kDataAlignment = 64;
constexpr size_t kShownBytes = 40;

// A descr is anything that numpy.dtype takes. NumPy writes a kind and a size, but other writers use
// names, or these letters. 'l' is left out, since its size depends on the writer's machine.
constexpr auto kTypeLetters =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"e", "f2"},
                                                                  {"f", "f4"},
                                                                  {"d", "f8"},
                                                                  {"F", "c8"},
                                                                  {"D", "c16"},
                                                                  {"b", "i1"},
                                                                  {"h", "i2"},
                                                                  {"i", "i4"},
                                                                  {"q", "i8"},
                                                                  {"B", "u1"},
                                                                  {"H", "u2"},
                                                                  {"I", "u4"},
                                                                  {"Q", "u8"},
                                                                  {"?", "b1"}});

[[noreturn]] void FailTruncated() { throw std::runtime_error("truncated inside its header"); }

[[noreturn]] void FailDamaged(std::string_view cause) {
  throw std::runtime_error(fmt::format("damaged .npy header: {}", cause));
}

[[noreturn]] void FailType(std::string_view what) {
  throw std::runtime_error(
      fmt::format("it holds {}; save a numeric array, such as float32 or int8", what));
}

// Version 1 gives the dictionary's length in two bytes, and later versions in four.
size_t DictionaryOffset(Bytes start) {
  return kLengthOffset + (start[kNpyMagic.size()] == std::byte{1} ? 2 : 4);
}

// The scanner reads as much of Python's literal syntax as a header of a plain array can use.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  bool Accept(std::string_view token) {
    SkipSpace();
    if (!text_.starts_with(token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) FailDamaged(fmt::format("expected {}", token));
  }

  void ExpectEnd() {
    SkipSpace();
    if (!text_.empty()) FailDamaged("text follows the dictionary");
  }

  // Reads items, with commas between and perhaps after them, up to `closer`.
  template <typename ReadItem>
  void ReadItems(std::string_view closer, const ReadItem& read_item) {
    while (!Accept(closer)) {
      read_item();
      if (!Accept(",")) return Expect(closer);
    }
  }

  std::string_view ReadString() {
    Accept("u");  // Python 2
    const char quote = Accept("\"") ? '"' : '\'';
    if (quote == '\'') Expect("'");
    const size_t end = text_.find(quote);
    if (end == std::string_view::npos) FailDamaged("a string has no end");
    const std::string_view value = text_.substr(0, end);
    text_.remove_prefix(end + 1);
    return value;
  }

  bool ReadBool() {
    if (Accept("True")) return true;
    if (!Accept("False")) FailDamaged("expected True or False");
    return false;
  }

  int64_t ReadSize() {
    SkipSpace();
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), size);
    if (error != std::errc() || size < 0) FailDamaged("a size is not a number from 0 to 2^63");
    text_.remove_prefix(end - text_.data());
    Accept("L");  // Python 2
    return size;
  }

 private:
  void SkipSpace() {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\r\n"), text_.size()));
  }

  std::string_view text_;
};

void ReadDescr(Scanner& scanner, NpyHeader& header) {
  if (scanner.Accept("[") || scanner.Accept("(")) FailType("records with fields");
  const std::string_view descr = scanner.ReadString();
  std::string_view code = descr;
  header.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  header.element = FindElementType(code);
  if (header.element != nullptr) return;
  for (const auto& [letter, kind_and_size] : kTypeLetters) {
    if (code == letter) code = kind_and_size;
  }
  const char kind = code.empty() ? '\0' : code.front();
  if (kind == 'O') FailType("Python objects");
  if (kind == 'U' || kind == 'S') FailType("strings");
  if (kind == 'M' || kind == 'm') FailType("dates or times");
  header.element = code.size() == 2 ? FindElementType(kind, code.back() - '0') : nullptr;
  if (code == "c16") header.element = FindElementType(INNERTILE_C128);
  if (header.element == nullptr)
    FailType(fmt::format("the type {}", InQuotes(descr.substr(0, kShownBytes))));
}

std::vector<int64_t> ReadShape(Scanner& scanner) {
  std::vector<int64_t> shape;
  scanner.Expect("(");
  scanner.ReadItems(")", [&] {
    if (shape.size() == kNpyMaxRank) {
      throw std::runtime_error(fmt::format("its rank is over the limit of {}", kNpyMaxRank));
    }
    shape.push_back(scanner.ReadSize());
  });
  return shape;
}

}  // namespace

size_t NpyHeaderSize(Bytes start) {
  if (start.size() < kNpyPreambleBytes) FailTruncated();
  if (!AsText(start).starts_with(kNpyMagic)) throw std::runtime_error("not a .npy file");
  const auto major = std::to_integer<int>(start[kNpyMagic.size()]);
  const auto minor = std::to_integer<int>(start[kNpyMagic.size() + 1]);
  if (major < 1 || major > 3 || minor != 0) {
    throw std::runtime_error(
        fmt::format(".npy version {}.{} is not supported; 1.0, 2.0 and 3.0 are", major, minor));
  }
  size_t length = 0;
  for (size_t i = DictionaryOffset(start); i-- > kLengthOffset;) {
    length = (length << 8) | std::to_integer<size_t>(start[i]);
  }
  if (length > kNpyMaxHeaderBytes) {
    throw std::runtime_error(
        fmt::format("the header's size is {}, over the limit of {}", length, kNpyMaxHeaderBytes));
  }
  if (length < 2) FailDamaged("it has no dictionary");
  return DictionaryOffset(start) + length;
}

NpyHeader ParseNpyHeader(Bytes start) {
  const size_t size = NpyHeaderSize(start);
  if (start.size() < size) FailTruncated();
  Scanner scanner(AsText(start.first(size).subspan(DictionaryOffset(start))));
  NpyHeader header;
  bool has_order = false;
  bool has_shape = false;
  scanner.Expect("{");
  scanner.ReadItems("}", [&] {
    const std::string_view key = scanner.ReadString();
    scanner.Expect(":");
    if (key == "descr") {
      ReadDescr(scanner, header);
    } else if (key == "fortran_order") {
      header.fortran_order = scanner.ReadBool();
      has_order = true;
    } else if (key == "shape") {
      header.shape = ReadShape(scanner);
      has_shape = true;
    } else {
      FailDamaged(fmt::format("unknown key {}", InQuotes(key.substr(0, kShownBytes))));
    }
  });
  scanner.ExpectEnd();
  if (header.element == nullptr || !has_order || !has_shape) {
    FailDamaged("it needs descr, fortran_order and shape");
  }
  const std::optional<int64_t> count = CountElements(header.shape);
  if (!count) FailDamaged(fmt::format("the shape {} is impossible", FormatShape(header.shape)));
  header.data_bytes = static_cast<size_t>(*count * header.element->bytes);
  return header;
}

std::string FormatNpyHeader(const ElementType& element, std::span<const int64_t> shape) {
  std::string dictionary =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  element.bytes == 1 ? '|' : '<', element.kind, element.bytes,
                  fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  while ((kLengthOffset + 2 + dictionary.size() + 1) % kDataAlignment != 0) dictionary += ' ';
  dictionary += '\n';
  std::string header(kNpyMagic);
  header += {1, 0, static_cast<char>(dictionary.size()), static_cast<char>(dictionary.size() >> 8)};
  return header + dictionary;
}

}  // namespace innertile::io

#include "io/foreign_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace innertile::io {
namespace {

using std::string_view_literals::operator""sv;

// Many binary formats begin with a line or two of text.
constexpr size_t kSniffedBytes = 1024;

struct Signature {
  std::string_view bytes;
  std::string_view description;
  size_t offset = 0;
};

constexpr std::string_view kZip =
    "a zip archive, such as .npz, .pt or .xlsx; save one array of it with numpy.save";
constexpr std::string_view kPickle = "a pickle; save the array with numpy.save";
constexpr std::string_view kOldGgml = "a GGML model, from before GGUF; convert it with llama.cpp";
constexpr std::string_view kWebPage = "a web page; the download may have failed";
constexpr std::string_view kText = "text; convert a CSV with numpy.loadtxt and numpy.save";

// The first that matches wins.
constexpr auto kSignatures = std::to_array<Signature>({
    {"\x93NUMPY", "a .npy file"},
    {"GGUF", "a GGUF model; name a tensor, as in model.gguf:TENSOR"},
    {"tjgg", kOldGgml},
    {"fmgg", kOldGgml},
    {"lmgg", kOldGgml},
    {"PK\3\4", kZip},
    {"PK\5\6", kZip},
    {"\x80\2", kPickle},
    {"\x80\3", kPickle},
    {"\x80\4", kPickle},
    {"\x80\5", kPickle},
    {"\0{\""sv, "safetensors; save one tensor of it with numpy.save", 7},
    {"MATLAB 7.3", "a MATLAB 7.3 file; convert it with h5py and numpy.save"},
    {"MATLAB ", "a MATLAB file; convert it with scipy.io.loadmat and numpy.save"},
    {"\x89HDF\r\n", "an HDF5 file; convert it with h5py and numpy.save"},
    {"%%MatrixMarket", "a Matrix Market file; convert it with scipy.io.mmread and numpy.save"},
    {"PAR1", "a Parquet file; convert it with pandas.read_parquet and numpy.save"},
    {"ARROW1", "an Arrow file; convert it with pandas.read_feather and numpy.save"},
    {"\xd0\xcf\x11\xe0", "an Office file; convert a sheet with pandas.read_excel and numpy.save"},
    {"\x1f\x8b\x08", "compressed; unpack it with gunzip"},
    {"1AY&SY", "compressed; unpack it with bunzip2", 4},
    {"\xfd\x37zXZ", "compressed; unpack it with unxz"},
    {"\x28\xb5\x2f\xfd", "compressed; unpack it with unzstd"},
    {"ustar", "a tar archive; unpack it with tar", 257},
    {"version http", "a Git LFS pointer; run git lfs pull"},
    {"<!DOCTYPE html", kWebPage},
    {"<!doctype html", kWebPage},
    {"<html", kWebPage},
    {"%PDF-", "a PDF document"},
});

// Raw numbers can be free of control bytes too, as 0.1f and 0.7f are, but then lack the rest.
bool IsText(std::string_view start) {
  const bool utf16 = start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff");
  const auto is_control = [&](unsigned char c) {
    return c < ' ' && c != '\n' && c != '\r' && c != '\t' && !(utf16 && c == '\0');
  };
  const auto ascii = std::ranges::count_if(start, [](unsigned char c) { return c < 0x80; });
  return std::ranges::none_of(start, is_control) && 2 * ascii > std::ssize(start) &&
         start.find_first_of("\n\r\t ,;") != std::string_view::npos;
}

std::string_view Describe(std::string_view start) {
  if (start.empty()) return "empty";
  for (const auto& [bytes, description, offset] : kSignatures) {
    if (start.size() > offset && start.substr(offset).starts_with(bytes)) return description;
  }
  return IsText(start) ? kText : "in an unknown format";
}

}  // namespace

void RequireFormat(InputFile& file, std::string_view magic, std::string_view format) {
  const std::string_view start = AsText(file.Prefix(magic.size()));
  if (!start.empty() && magic.starts_with(start)) return;
  throw std::runtime_error(
      fmt::format("not a {} file: it is {}", format, Describe(AsText(file.Prefix(kSniffedBytes)))));
}

}  // namespace innertile::io

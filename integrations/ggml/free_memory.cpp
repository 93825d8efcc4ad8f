#include "free_memory.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <fstream>

namespace innertile::ggml {
namespace {

constexpr int64_t kKiB = 1024;

// The number after `label` on the first line that starts with it. Empty for "max" or "unlimited".
std::optional<int64_t> NumberIn(const std::string& path, std::string_view label = "") {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(label)) continue;
    const size_t start = std::min(line.find_first_not_of(" \t", label.size()), line.size());
    int64_t number = 0;
    const auto parsed = std::from_chars(line.data() + start, line.data() + line.size(), number);
    return parsed.ec == std::errc() ? std::optional(number) : std::nullopt;
  }
  return std::nullopt;
}

int64_t BytesInStatus(const std::string& root, std::string_view label) {
  return NumberIn(root + "/proc/self/status", label).value_or(0) * kKiB;
}

int64_t FreeInCgroup(const std::string& folder, bool is_version1) {
  const auto read = [&](const char* file) { return NumberIn(folder + "/memory." + file); };
  const int64_t limit =
      is_version1 ? read("limit_in_bytes").value_or(INT64_MAX)
                  : std::min(read("max").value_or(INT64_MAX), read("high").value_or(INT64_MAX));
  if (limit == INT64_MAX) return limit;
  int64_t used = read(is_version1 ? "usage_in_bytes" : "current").value_or(0);
  // The kernel drops cached files, the model's among them, to make room.
  for (const std::string label : {"active_file ", "inactive_file "}) {
    used -= NumberIn(folder + "/memory.stat", is_version1 ? "total_" + label : label).value_or(0);
  }
  return limit - std::max<int64_t>(used, 0);
}

int64_t FreeInCgroups(const std::string& root) {
  int64_t least = INT64_MAX;
  std::ifstream memberships(root + "/proc/self/cgroup");
  // Each line is number:controllers:path, and version 2 names no controllers.
  for (std::string line; std::getline(memberships, line);) {
    const size_t first = line.find(':') + 1;
    const size_t second = line.find(':', first);
    const std::string controllers = line.substr(first, second - first);
    const bool is_version1 = !controllers.empty();
    if (is_version1 && ("," + controllers + ",").find(",memory,") == std::string::npos) continue;
    const std::string mount = root + "/sys/fs/cgroup" + (is_version1 ? "/memory" : "");
    // In a container, the mount may begin part of the way down the path.
    std::string path = line.substr(second + 1);
    for (std::error_code ignored;
         !path.empty() && !std::filesystem::exists(mount + path, ignored);) {
      path.erase(0, path.find('/', 1));
    }
    // Every ancestor limits too.
    for (;; path.resize(path.rfind('/'))) {
      least = std::min(least, FreeInCgroup(mount + path, is_version1));
      if (path.find('/') == std::string::npos) break;
    }
  }
  return least;
}

// llama.cpp holds a model's files open while it places the weights.
int64_t BytesOfOpenModels(const std::string& root) {
  int64_t bytes = 0;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(root + "/proc/self/fd", error)) {
    const uintmax_t size = file.file_size(error);
    if (error) continue;  // no regular file
    std::string magic(4, '\0');
    std::ifstream(file.path()).read(magic.data(), std::ssize(magic));
    if (magic == "GGUF") bytes += static_cast<int64_t>(size);
  }
  return bytes;
}

}  // namespace

int64_t SpareMemory(const std::string& root) {
  int64_t least = FreeInCgroups(root);
  if (const auto available = NumberIn(root + "/proc/meminfo", "MemAvailable:")) {
    least = std::min(least, *available * kKiB);
  }
  // Both count the pages of mapped files as free, an earlier model's among them.
  const int64_t model = BytesOfOpenModels(root);
  least -= model + BytesInStatus(root, "RssFile:");
  if (const auto limit = NumberIn(root + "/proc/self/limits", "Max address space")) {
    // A packed weight has addresses for two layouts.
    least = std::min(least, (*limit - BytesInStatus(root, "VmSize:") - model) / 2);
  }
  return std::max<int64_t>(least, 0);
}

int64_t LockedMemory() { return BytesInStatus("", "VmLck:"); }

std::optional<int64_t> ParseBytes(std::string_view text) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  std::string unit;
  for (const unsigned char letter : std::string_view(rest, text.end())) {
    if (letter != ' ') unit += static_cast<char>(std::tolower(letter));
  }
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    if (unit == prefix || unit == prefix + "b" || (!prefix.empty() && unit == prefix + "ib")) {
      return static_cast<int64_t>(std::min(number, 0x1p62));
    }
    number *= kKiB;
  }
  return std::nullopt;
}

}  // namespace innertile::ggml

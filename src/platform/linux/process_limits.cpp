#include "platform/process_limits.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "model/arithmetic.h"
#include "platform/host.h"
#include "platform/linux/system_files.h"
#include "platform/os.h"
#include "platform/text.h"

namespace innertile {
namespace {

constexpr std::string_view kAddressLimit = "Max address space";

std::optional<int64_t> NumberIn(const std::string& path, std::string_view label = "") {
  return NumberAfter(label, os::ReadSmallFile(path));
}

struct Cgroup {
  std::string folder;
  bool is_version1;
};

// The process's own cgroups for a controller, and their ancestors, which limit it too.
std::vector<Cgroup> CgroupsOf(const std::string& root, const std::string& controller) {
  std::vector<Cgroup> cgroups;
  const std::string mounts = root + "/sys/fs/cgroup/";
  std::string memberships = os::ReadSmallFile(root + "/proc/self/cgroup");
  if (memberships.empty()) memberships = "0::/\n1:" + controller + ":/";
  // Each line is number:controllers:path, and version 2 names no controllers.
  for (std::string_view lines = memberships; !lines.empty();) {
    std::string_view path = TakeUntil(lines, '\n');
    TakeUntil(path, ':');
    const std::string controllers(TakeUntil(path, ':'));
    const bool is_version1 = !controllers.empty();
    if (is_version1 &&
        ("," + controllers + ",").find("," + controller + ",") == std::string::npos) {
      continue;
    }
    std::string mount = mounts + controllers;
    if (is_version1 && !os::Exists(mount)) mount = mounts + controller;
    // In a container, the mount may begin part of the way down the path.
    while (!path.empty() && !os::Exists(mount + std::string(path))) {
      path.remove_prefix(std::min(path.find('/', 1), path.size()));
    }
    for (;; path = path.substr(0, path.rfind('/'))) {
      cgroups.push_back({mount + std::string(path), is_version1});
      if (path.find('/') == std::string_view::npos) break;
    }
  }
  return cgroups;
}

std::optional<int> QuotaOf(const Cgroup& cgroup) {
  const auto read = [&](const char* file) { return os::ReadSmallFile(cgroup.folder + file); };
  const std::string text = cgroup.is_version1
                               ? read("/cpu.cfs_quota_us") + " " + read("/cpu.cfs_period_us")
                               : read("/cpu.max");
  std::string_view words = text;
  const int64_t quota = LeadingNumber(TakeUntil(words, ' '));
  const int64_t period = LeadingNumber(words);
  if (quota == 0 || period == 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, kMostThreads));
}

int64_t FreeMemoryOf(const Cgroup& cgroup) {
  const bool is_version1 = cgroup.is_version1;
  const auto read = [&](const char* file, std::string_view label = "") {
    return NumberIn(cgroup.folder + "/memory." + file, label);
  };
  const int64_t limit =
      is_version1 ? read("limit_in_bytes").value_or(INT64_MAX)
                  : std::min(read("max").value_or(INT64_MAX), read("high").value_or(INT64_MAX));
  if (limit == INT64_MAX) return limit;
  int64_t used = read(is_version1 ? "usage_in_bytes" : "current").value_or(0);
  // The kernel drops cached files to make room.
  for (const std::string label : {"active_file ", "inactive_file "}) {
    used -= read("stat", is_version1 ? "total_" + label : label).value_or(0);
  }
  return limit - std::max<int64_t>(used, 0);
}

}  // namespace

std::optional<int> ReadCpuQuota(const std::string& root) {
  std::optional<int> least;
  for (const Cgroup& cgroup : CgroupsOf(root, "cpu")) {
    if (const auto quota = QuotaOf(cgroup)) least = std::min(*quota, least.value_or(*quota));
  }
  return least;
}

int64_t SpareMemory(const std::string& root, int64_t mapped_bytes) {
  const std::string machine = os::ReadSmallFile(root + "/proc/meminfo");
  const std::string status = os::ReadSmallFile(root + "/proc/self/status");
  const std::string limits = os::ReadSmallFile(root + "/proc/self/limits");
  const auto bytes = [](std::string_view label, std::string_view text) {
    return NumberAfter(label, text).value_or(0) * kKiB;
  };

  int64_t least =
      NumberAfter("MemAvailable:", machine) ? bytes("MemAvailable:", machine) : INT64_MAX;
  for (const Cgroup& cgroup : CgroupsOf(root, "memory")) {
    least = std::min(least, FreeMemoryOf(cgroup));
  }
  // Both of those count the pages of mapped files as free.
  least = std::max<int64_t>(least, 0) - std::max(mapped_bytes, bytes("RssFile:", status));

  if (const auto limit = NumberAfter(kAddressLimit, limits)) {
    least = std::min(least, *limit - bytes("VmSize:", status));
  }
  if (const auto limit = NumberAfter("Max data size", limits)) {
    least = std::min(least, *limit - bytes("VmData:", status));
  }
  constexpr int kNoOvercommit = 2;
  if (NumberIn(root + "/proc/sys/vm/overcommit_memory") == kNoOvercommit) {
    least = std::min(least, bytes("CommitLimit:", machine) - bytes("Committed_AS:", machine));
  }
  return std::max<int64_t>(least, 0);
}

std::optional<int> ReadCpuQuota() { return ReadCpuQuota(""); }

int64_t SpareMemory(int64_t mapped_bytes) { return SpareMemory("", mapped_bytes); }

bool HasAddressLimit() { return NumberIn("/proc/self/limits", kAddressLimit).has_value(); }

int64_t LockedMemory() { return NumberIn("/proc/self/status", "VmLck:").value_or(0) * kKiB; }

}  // namespace innertile

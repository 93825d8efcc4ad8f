#include "runtime/host.h"

#include <algorithm>
#include <charconv>

#include "model/arithmetic.h"
#include "runtime/cpu.h"
#include "runtime/os.h"

namespace innertile {
namespace {

// 0 unless the text begins with a positive number.
int64_t LeadingNumber(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t+"), text.size()));
  int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return std::max<int64_t>(number, 0);
}

std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::optional<int> QuotaIn(const std::string& folder) {
  const std::string version2 = os::ReadSmallFile(folder + "/cpu.max");
  std::string_view words = version2;
  int64_t quota = LeadingNumber(TakeUntil(words, ' '));
  int64_t period = LeadingNumber(words);
  if (version2.empty()) {
    quota = LeadingNumber(os::ReadSmallFile(folder + "/cpu.cfs_quota_us"));
    period = LeadingNumber(os::ReadSmallFile(folder + "/cpu.cfs_period_us"));
  }
  if (quota == 0 || period == 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, kMostThreads));
}

}  // namespace

Caches ReadCaches(const std::string& root, Caches defaults) {
  Caches caches = defaults;
  for (int index = 0; index < 4; ++index) {
    const std::string folder =
        root + "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    if (os::ReadSmallFile(folder + "/type").starts_with("Instruction")) continue;
    const int64_t level = LeadingNumber(os::ReadSmallFile(folder + "/level"));
    const int64_t kib = LeadingNumber(os::ReadSmallFile(folder + "/size"));
    // Hypervisors make sizes up, so the planner is held to those of real cores.
    if (kib > 0 && level == 1) caches.l1 = std::clamp<int64_t>(kib, 16, 64) * kKiB;
    if (kib > 0 && level == 2) caches.l2 = std::clamp<int64_t>(kib, 128, 2048) * kKiB;
  }
  return caches;
}

std::optional<int> ReadCpuQuota(const std::string& root) {
  std::optional<int> least;
  const std::string memberships = os::ReadSmallFile(root + "/proc/self/cgroup");
  std::string_view lines = memberships.empty() ? std::string_view("0::/\n1:cpu:/") : memberships;
  while (!lines.empty()) {
    std::string_view path = TakeUntil(lines, '\n');
    TakeUntil(path, ':');
    const std::string controllers(TakeUntil(path, ':'));
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    // Every ancestor limits too. In a container, only the top of the path may be mounted.
    const std::string mount = root + "/sys/fs/cgroup" + (controllers.empty() ? "" : "/cpu");
    for (;; path = path.substr(0, path.rfind('/'))) {
      if (const std::optional<int> quota = QuotaIn(mount + std::string(path))) {
        least = std::min(*quota, least.value_or(*quota));
      }
      if (path.find('/') == std::string_view::npos) break;
    }
  }
  return least;
}

int UsableCores(const std::string& root) {
  return std::min(os::AllowedCpus(), ReadCpuQuota(root).value_or(kMostThreads));
}

int DefaultThreads(std::string_view innertile_threads, std::string_view omp_threads, int cores) {
  for (const std::string_view text : {innertile_threads, omp_threads}) {
    if (const int64_t threads = LeadingNumber(text); threads > 0) {
      return static_cast<int>(std::min<int64_t>(threads, kMostThreads));
    }
  }
  return cores;
}

Host DetectHost(bool runs_everything) {
  Host host = {.target = TargetOf(ReadCpuId()), .cores = UsableCores("")};
  host.cpu_features = host.target.features;
  host.default_threads = DefaultThreads(os::Environment("INNERTILE_THREADS"),
                                        os::Environment("OMP_NUM_THREADS"), host.cores);
  if (const std::string name(os::Environment("INNERTILE_TARGET")); !name.empty()) {
    const Target* asked = FindTarget(name);
    if (asked == nullptr) {
      host.error = "INNERTILE_TARGET=" + name + " is unknown; the targets are " + TargetNames();
    } else if (!runs_everything && !Has(host.target.features, asked->features)) {
      host.error = "INNERTILE_TARGET=" + name + " needs " + FeatureNames(asked->features) +
                   ", but this CPU has only " + FeatureNames(host.target.features);
    } else {
      host.target = *asked;
    }
  }
  host.target.caches = ReadCaches("", host.target.caches);
  return host;
}

}  // namespace innertile

// Where the time of ggml's graphs goes, for `innertile run --profile`. It lies in memory that
// several processes share, so it has no pointers and takes no lock.
#ifndef INNERTILE_INTEGRATIONS_COMMON_PROFILE_H_
#define INNERTILE_INTEGRATIONS_COMMON_PROFILE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

namespace innertile {

struct Profile {
  // A graph of more tokens is a prompt's. Drafts and parallel chats stay within this.
  static constexpr int64_t kMostGeneratedTokens = 16;

  struct Row {
    std::atomic<uint64_t> key;  // 0 while the row is free
    std::array<char, 96> name;
    bool is_prompt;
    bool is_served;
    std::atomic<uint64_t> nanoseconds;
    std::atomic<uint64_t> bytes;
    std::atomic<uint64_t> operations;
  };

  // A kind of step that finds no free row is left out.
  void Add(int64_t tokens, std::string_view name, bool is_served, int64_t nanoseconds, double bytes,
           double operations) {
    const bool is_prompt = tokens > kMostGeneratedTokens;
    const uint64_t key =
        std::hash<std::string_view>()(name) << 3 | (is_prompt ? 4 : 0) | (is_served ? 2 : 0) | 1;
    for (Row& row : rows) {
      if (uint64_t free = 0; row.key == 0 && row.key.compare_exchange_strong(free, key)) {
        name.copy(row.name.data(), row.name.size() - 1);
        row.is_prompt = is_prompt;
        row.is_served = is_served;
      }
      if (row.key != key) continue;
      row.nanoseconds += nanoseconds;
      row.bytes += static_cast<uint64_t>(bytes);
      row.operations += static_cast<uint64_t>(operations);
      return;
    }
  }

  bool is_wanted;
  std::array<Row, 256> rows;
};

}  // namespace innertile

#endif  // INNERTILE_INTEGRATIONS_COMMON_PROFILE_H_

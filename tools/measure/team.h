// The harness's own persistent threads, for the machine's limits and the static split.
#ifndef INNERTILE_TOOLS_MEASURE_TEAM_H_
#define INNERTILE_TOOLS_MEASURE_TEAM_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

namespace innertile::measure {

// Members spin briefly between tasks and then sleep, as a tuned pool's do.
class Team {
 public:
  explicit Team(int threads);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  // Calls task(member) once on each member, of which the caller is 0, and waits for them all.
  // The task must not throw.
  void Run(const std::function<void(int member)>& task);

  // Calls task(i) for each i below count, on whichever member is free.
  void Share(int64_t count, const std::function<void(int64_t)>& task);

  // Leaves every member spinning, so that the next task pays for no wake-up.
  void Wake();

 private:
  void Serve(int member);

  const std::function<void(int)>* task_ = nullptr;  // none tells the members to end
  std::atomic<uint32_t> generation_ = 0;
  std::atomic<uint32_t> finished_ = 0;
  std::vector<std::thread> workers_;
};

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_TEAM_H_

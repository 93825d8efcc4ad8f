// IREE, whose packages are for Python alone: iree_worker.py runs it in a child process, and
// describes the protocol. A turn costs one exchange over a socket, some tens of microseconds.
#include <fmt/format.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "measure/operands.h"
#include "peers/peer.h"

namespace innertile::bench {
namespace {

using measure::Product;
using measure::Workload;

constexpr const char* kPython = INNERTILE_PEERS_DIR "/venv/bin/python";
constexpr const char* kCache = INNERTILE_PEERS_DIR "/iree-modules";

class Worker {
 public:
  Worker(const std::string& pipeline, int threads) {
    std::array<int, 2> ends = {};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) Fail();
    socket_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const std::string count = std::to_string(threads);
    const std::array<const char*, 6> arguments = {
        kPython, INNERTILE_IREE_WORKER, pipeline.c_str(), count.c_str(), kCache, nullptr};
    // If this fails, so does the first read.
    posix_spawn(&child_, kPython, &actions, nullptr, const_cast<char* const*>(arguments.data()),
                environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // The child ends at the end of its input.
  ~Worker() {
    close(socket_);
    if (child_ > 0) waitpid(child_, nullptr, 0);
  }

  void Write(const void* data, size_t bytes) const {
    for (size_t done = 0; done < bytes;) {
      const ssize_t sent =
          send(socket_, static_cast<const char*>(data) + done, bytes - done, MSG_NOSIGNAL);
      if (sent <= 0) Fail();
      done += sent;
    }
  }

  void Read(void* data, size_t bytes) const {
    for (size_t done = 0; done < bytes;) {
      const ssize_t got = read(socket_, static_cast<char*>(data) + done, bytes - done);
      if (got <= 0) Fail();
      done += got;
    }
  }

  void WriteLine(const std::string& line) const { Write((line + '\n').data(), line.size() + 1); }

  [[nodiscard]] std::string ReadLine() const {
    std::string line;
    for (char c = 0; Read(&c, 1), c != '\n';) line += c;
    return line;
  }

  [[nodiscard]] std::string Version() const {
    WriteLine("version");
    return ReadLine();
  }

  void AwaitDone() const {
    if (ReadLine() != "done") Fail();
  }

 private:
  [[noreturn]] static void Fail() { throw std::runtime_error("IREE's process has failed"); }

  int socket_ = -1;
  pid_t child_ = 0;
};

// Operands cross before the first turn, and that turn's result comes back after it.
measure::Contender Contend(const Worker* worker, Workload& workload) {
  const Product& p = workload.product();
  worker->WriteLine("compile " + measure::TypeName(p.b));
  worker->AwaitDone();
  const auto first_turn = std::make_shared<bool>(true);
  const auto send_operands = [worker, first_turn, p, &workload] {
    if (!*first_turn) return;
    worker->WriteLine(fmt::format("load {} {} {}", p.m, p.n, p.k));
    worker->Write(workload.first().a, measure::ByteCount(p.a, p.m * p.k));
    worker->Write(workload.first().b, measure::MatrixBytes(p));
    worker->Write(workload.c(), workload.c_bytes());
    worker->AwaitDone();
  };
  const auto run = [worker](int64_t calls) {
    worker->WriteLine(fmt::format("run {}", calls));
    worker->AwaitDone();
  };
  const auto fetch_result = [worker, first_turn, &workload] {
    if (!std::exchange(*first_turn, false)) return;
    worker->WriteLine("result");
    worker->Read(workload.c(), workload.c_bytes());
  };
  return {.run = run, .before = send_operands, .after = fetch_result};
}

Peer Load(const std::string& pipeline) {
  Peer peer = {.name = "IREE " + pipeline};
  if (!std::filesystem::exists(kPython)) return peer;
  // IREE reads its thread count once, so each count has its own process.
  const auto workers = std::make_shared<std::map<int, Worker>>();
  const auto worker = [workers, pipeline](int threads) -> const Worker& {
    return workers->try_emplace(threads, pipeline, threads).first->second;
  };
  try {
    peer.version = worker(1).Version();
  } catch (const std::runtime_error&) {
    return peer;  // Python has said why on stderr
  }
  const auto prepare = [worker](Workload& workload, int threads) -> MaybeContender {
    return Contend(&worker(threads), workload);
  };
  peer.variants = {{.name = pipeline, .prepare = prepare}};
  return peer;
}

}  // namespace

const Peer& IreeMmt4d() {
  static const Peer peer = Load("mmt4d");
  return peer;
}

const Peer& IreeInnerTiled() {
  static const Peer peer = Load("inner_tiled");
  return peer;
}

}  // namespace innertile::bench

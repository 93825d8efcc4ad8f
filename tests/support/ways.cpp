#include "support/ways.h"

#include <cctype>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "support/guarded_buffer.h"

namespace innertile::test {
namespace {

innertile_status RunPlan(const innertile_problem& problem) {
  innertile_plan* plan = nullptr;
  innertile_status status = innertile_plan_create(&problem, &plan);
  if (status != INNERTILE_OK) return status;
  status = innertile_plan_run(plan, problem.a.data, problem.b.data, problem.c.data);
  innertile_plan_free(plan);
  return status;
}

template <typename Problem>
innertile_status RunJob(const Problem& problem, bool at_once,
                        innertile_status (*size)(const Problem*, size_t*),
                        innertile_status (*prepare)(const Problem*, void*, size_t,
                                                    innertile_job**)) {
  size_t bytes = 0;
  innertile_status status = size(&problem, &bytes);
  if (status != INNERTILE_OK) return status;
  const GuardedBuffer scratch(bytes, at_once ? Edge::kEnd : Edge::kStart);
  innertile_job* job = nullptr;
  status = prepare(&problem, scratch.data(), bytes, &job);
  if (status != INNERTILE_OK) return status;
  const int callers = problem.threads > 0 ? problem.threads : 3;
  if (at_once) {
    OnThreads(callers, [job](int) { innertile_job_work(job); });
  } else {
    for (int i = 0; i < callers; ++i) innertile_job_work(job);
  }
  return INNERTILE_OK;
}

template <typename Problem>
innertile_status RunBy(Way way, Problem problem, auto* call, auto* size, auto* prepare) {
  if (way == Way::kJobAtOnce || way == Way::kJobInTurn)
    return RunJob(problem, way == Way::kJobAtOnce, size, prepare);
  if (way == Way::kParallelFor) problem.parallel_for = SpawnThreads;
  return call(&problem);
}

bool HasWord(std::string_view text, std::string_view word) {
  const auto is_letter = [&](size_t i) {
    return i < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[i])) != 0 || text[i] == '_');
  };
  for (size_t i = text.find(word); i != std::string_view::npos; i = text.find(word, i + 1)) {
    if ((i == 0 || !is_letter(i - 1)) && !is_letter(i + word.size())) return true;
  }
  return false;
}

PackedWeights Make(decltype(&innertile_pack) make, const innertile_packing& packing) {
  innertile_weights* weights = nullptr;
  if (make(&packing, &weights) != INNERTILE_OK) throw std::runtime_error(innertile_last_error());
  return {weights, innertile_weights_free};
}

}  // namespace

std::ostream& operator<<(std::ostream& out, Way way) {
  constexpr std::array kNames = {"matmul", "plan", "parallel_for", "job at once", "job in turn"};
  return out << kNames.at(static_cast<size_t>(way));
}

innertile_status Multiply(const innertile_problem& problem, Way way) {
  if (way == Way::kPlan) return RunPlan(problem);
  return RunBy(way, problem, innertile_matmul, innertile_job_size, innertile_job_prepare);
}

innertile_status Attend(const innertile_attention_problem& problem, Way way) {
  return RunBy(way, problem, innertile_attention, innertile_attention_job_size,
               innertile_attention_job_prepare);
}

innertile_status Recur(const innertile_linear_attention_problem& problem, Way way) {
  return RunBy(way, problem, innertile_linear_attention, innertile_linear_attention_job_size,
               innertile_linear_attention_job_prepare);
}

innertile_status Convolve(const innertile_causal_conv_problem& problem, Way way) {
  return RunBy(way, problem, innertile_causal_conv, innertile_causal_conv_job_size,
               innertile_causal_conv_job_prepare);
}

void OnThreads(int threads, const std::function<void(int)>& body) {
  std::vector<std::jthread> running;
  running.reserve(threads);
  for (int i = 0; i < threads; ++i) running.emplace_back(body, i);
}

void SpawnThreads(void* /*context*/, int32_t threads, void (*work)(void*), void* argument) {
  OnThreads(threads, [=](int) { work(argument); });
}

PackedWeights Pack(const innertile_packing& packing) { return Make(innertile_pack, packing); }
PackedWeights InPlace(const innertile_packing& packing) {
  return Make(innertile_weights_in_place, packing);
}

testing::AssertionResult Succeeded(innertile_status status) {
  if (status == INNERTILE_OK) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ": " << innertile_last_error();
}

testing::AssertionResult Refused(innertile_status status, std::string_view word) {
  if (status != INNERTILE_INVALID_ARGUMENT && status != INNERTILE_UNSUPPORTED) {
    return testing::AssertionFailure() << "status " << status << " for a bad " << word;
  }
  if (!HasWord(innertile_last_error(), word)) {
    return testing::AssertionFailure() << '"' << innertile_last_error() << "\" lacks " << word;
  }
  return testing::AssertionSuccess();
}

}  // namespace innertile::test

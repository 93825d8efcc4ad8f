// Generated kernels keep Windows' calling convention, and the library is a good guest there.
#include <gtest/gtest.h>
#include <windows.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <string>

#include "support/process.h"
#include "support/product.h"

namespace innertile::test {
namespace {

// Windows has a function preserve these ten, where Linux has it preserve none.
using SavedVectors = std::array<uint64_t, 20>;

[[gnu::naked]] void MultiplyWithVectors(const innertile_problem* /*problem*/,
                                        SavedVectors* /*vectors*/,
                                        decltype(innertile_matmul)* /*multiply*/) {
  asm("push %rbx; sub $192, %rsp; mov %rdx, %rbx\n"
      ".irp n,6,7,8,9,10,11,12,13,14,15\n"
      "movups %xmm\\n, 16 * \\n - 64(%rsp); movups 16 * \\n - 96(%rbx), %xmm\\n\n"
      ".endr\n"
      "call *%r8\n"
      ".irp n,6,7,8,9,10,11,12,13,14,15\n"
      "movups %xmm\\n, 16 * \\n - 96(%rbx); movups 16 * \\n - 64(%rsp), %xmm\\n\n"
      ".endr\n"
      "add $192, %rsp; pop %rbx; ret");
}

TEST(WindowsKernels, KeepTheCallersVectorRegisters) {
  for (const Types& types : KernelTypes()) {
    Product product({.types = types, .shape = {37, 70, 90}, .threads = 1});
    const innertile_problem problem = product.Start();
    SavedVectors before;
    std::iota(before.begin(), before.end(), 0x0123456789abcdef);
    SavedVectors after = before;
    MultiplyWithVectors(&problem, &after, innertile_matmul);
    EXPECT_EQ(after, before);
    EXPECT_TRUE(product.IsRight());
  }
}

// A crash reporter walks up from a fault, as this does, and must find the program's own frame.
LONG WINAPI ExitWithWhetherTheStackUnwinds(EXCEPTION_POINTERS* fault) {
  CONTEXT context = *fault->ContextRecord;
  DWORD64 base = 0;
  while (RUNTIME_FUNCTION* function = RtlLookupFunctionEntry(context.Rip, &base, nullptr)) {
    if (base == reinterpret_cast<DWORD64>(GetModuleHandleW(nullptr))) ExitProcess(0);
    void* handler_data = nullptr;
    DWORD64 frame = 0;
    RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context.Rip, function, &context, &handler_data,
                     &frame, nullptr);
  }
  ExitProcess(1);
}

TEST(WindowsKernels, HaveUnwindData) {
  InFreshProcess([] {
    Product product({.shape = {48, 64, 64}, .threads = 1});
    innertile_problem problem = product.Start();
    const Reservation unreadable(1 << 20);
    problem.a.data = unreadable.data();
    AddVectoredExceptionHandler(1, ExitWithWhetherTheStackUnwinds);
    innertile_matmul(&problem);
    ADD_FAILURE() << "the kernel read nothing";
  });
}

TEST(WindowsPool, EndsAfterItsLastCallerAndStartsAgain) {
  InFreshProcess([] {
    const int64_t before = ProcessStatus("Threads");
    for (int round = 0; round < 2; ++round) {
      OnThreads(1, [&](int) {
        EXPECT_TRUE(Verify({.shape = {300, 300, 300}, .threads = 3}));
        EXPECT_GE(ProcessStatus("Threads"), before + 3);
      });
      while (ProcessStatus("Threads") > before) Sleep(1);
    }
  });
}

TEST(WindowsTrace, TakesAPathWithSpacesAndOtherLetters) {
  const std::filesystem::path path = std::filesystem::path(FileForFreshProcess()) += L" Größe 行列";
  InFreshProcess([&] {
    SetEnvironmentVariableW(L"INNERTILE_TRACE", path.c_str());
    EXPECT_TRUE(Verify({.shape = {200, 201, 202}, .threads = 2}));
  });
  std::string trace;
  std::getline(std::ifstream(path), trace, '\0');
  EXPECT_NE(trace.find("200x201x202"), std::string::npos) << trace;
  EXPECT_TRUE(std::filesystem::remove(path));
}

}  // namespace
}  // namespace innertile::test

"""The system calls that Innertile adds to a program's, and the paths that it opens, are few."""

import re
import shutil
from pathlib import Path

import pytest
from hosts import alone, build, counts, hosting, reference_blas

MEMORY = {"brk", "madvise", "mmap", "mprotect", "munmap"}
THREADS = {"clone", "clone3", "exit", "futex", "getcpu", "getpid", "gettid", "prctl", "rseq"}
THREADS |= {"rt_sigaction", "rt_sigprocmask", "sched_getaffinity", "sched_yield", "set_robust_list"}
# Under a seccomp filter these are left out.
TUNING = {"get_mempolicy", "sched_setaffinity", "set_mempolicy"}
READING = {"access", "close", "faccessat", "fstat", "newfstatat", "openat", "read", "readlink"}
READING |= {"readlinkat", "statx"}
OTHERS = {"arch_prctl", "clock_gettime", "write"}

PATHS = re.compile(
    r"/proc/(meminfo|self/(cgroup|limits|maps|status)|sys/vm/overcommit_memory)"
    r"|/proc/\d+/fd/\d+"  # the counters of `innertile run`
    r"|/sys/(devices/system/(cpu|node)|fs/cgroup)/.*"
    r"|.*/lib([\w-]*innertile\w*|c|m|dl|pthread)\.so[.\d]*"
)

pytestmark = pytest.mark.skipif(shutil.which("strace") is None, reason="needs strace")


def traced(way, *command):
    """The names of a command's calls, and the paths that it opened."""
    preload = ["sh", "-c", 'exec env -u LD_PRELOAD strace -E "LD_PRELOAD=$LD_PRELOAD" "$@"', "sh"]
    done = way(*preload, "-f", "-o", "calls.txt", *command)
    assert done.returncode == 0, done.stderr
    assert way is alone or counts(done)[0] > 0
    text = Path("calls.txt").read_text()
    calls = re.findall(r"(?m)^\d+ +(\w+)\(", text)
    paths = re.findall(r'open(?:at)?\((?:\w+, )?"([^"]*)"', text)
    # LLVM's OpenMP names a file after the process.
    return set(calls), {path for path in paths if "__KMP_REGISTERED_LIB" not in path}


def assert_adds_little(*command):
    (own_calls, own_paths), (calls, paths) = (traced(way, *command) for way in (alone, hosting))
    assert calls - own_calls - MEMORY - THREADS - TUNING - READING - OTHERS == set()
    assert paths > own_paths
    assert [path for path in paths - own_paths if not PATHS.fullmatch(path)] == []


def test_a_blas_program():
    assert_adds_little(build("blas_host.c", reference_blas()), "tiny", "large", "large")


def test_llama_cpp(llama, model):
    assert_adds_little(llama / "bin/llama-bench", "-m", model, "-p", 8, "-n", 2, "-r", 1)

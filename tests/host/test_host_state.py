"""A host's files, locks, signals, errors and libraries are as they would be without Innertile."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hosts import (
    BUILD,
    HERE,
    PROGRAM,
    ROOT,
    alone,
    assert_unchanged,
    build,
    counts,
    hosting,
    reference_blas,
)

SCIENCE = """
import scipy.optimize, scipy.stats, numpy as np
from process_state import state
a = np.arange(160000).reshape(400, 400) % 7.0
print((a @ (a + 1)).sum(), (a[:2, :2] @ a[:2, 2:4]).sum(), state())
"""

slow = pytest.mark.skipif(
    os.environ.get("INNERTILE_TEST_ALL_HOSTS") != "1",
    reason="it installs some GB; INNERTILE_TEST_ALL_HOSTS=1 runs it",
)


@pytest.fixture
def blas_host():
    return build("blas_host.c", reference_blas())


def test_sqlite_keeps_its_locks_and_rows_while_a_model_runs(llama, model):
    script = HERE / "sqlite_and_llama.py"
    done = assert_unchanged(sys.executable, script, llama / "lib/libllama.so", model)
    assert done.stdout.endswith("[(1,), (2,), (3,)]\n")
    assert "MiB packed" in done.stderr
    assert counts(done)[0] > 0


def test_conda_forges_scipy_with_its_own_cpp_runtime(conda_python):
    served, handed_back = counts(
        assert_unchanged(conda_python, "-c", SCIENCE, env={"PYTHONPATH": HERE})
    )
    assert served == 1 <= handed_back


def test_the_python_package_brings_no_cpp_runtime(conda_python):
    script = "import innertile, scipy.stats; print(open('/proc/self/maps').read())"
    done = alone(conda_python, "-c", script, env={"PYTHONPATH": BUILD / "python"})
    assert done.returncode == 0, done.stderr
    runtimes = [word for word in done.stdout.split() if "libstdc++" in word or "libgcc_s" in word]
    assert runtimes
    assert all(path.startswith(str(conda_python.parents[1])) for path in runtimes)


@slow
def test_r(conda):
    script = "a <- matrix(1:160000 %% 7, 400); cat(sum(a %*% a), round(svd(a)$d[1]))"
    done = assert_unchanged(conda("r", "r-base") / "bin/Rscript", "-e", script)
    assert counts(done)[0] > 0


@slow
def test_octave(conda):
    prefix = conda("octave", "octave")
    script = "a = mod(reshape(1:160000, 400, 400), 7); disp(sum((a * a)(:))); disp(round(norm(a)))"
    command = [prefix / "bin/octave-cli", "--eval", script]
    assert counts(assert_unchanged(*command, env={"OCTAVE_HOME": prefix}))[0] > 0


@slow
def test_julia_with_the_manuals_lines(conda):
    [lines] = re.findall(r"```julia\n(.*?)```", (ROOT / "docs/blas.md").read_text(), re.DOTALL)
    julia = conda("julia", "julia") / "bin/julia"
    script = "for n in (4, 500); println(sum(ones(n, n) * ones(n, n))); end"
    assert "libblastrampoline" in assert_unchanged(julia, "-e", script).stderr
    done = hosting(julia, "-e", lines + script)
    assert (done.stdout, counts(done)) == ("64.0\n1.25e8\n", (1, 1))


def test_errno_and_a_pending_dlerror(blas_host):
    done = assert_unchanged(blas_host, "errors", env={"OMP_PROC_BIND": "close"})
    assert "libnowhere.so" in done.stdout
    assert counts(done) == (2, 1)


def test_a_thread_is_not_cancelled_within_a_call(blas_host):
    done = assert_unchanged(blas_host, "cancel", "large")
    assert (done.stdout, counts(done)) == ("-320 1\n320\n", (2, 0))


def test_the_process_ends_with_its_last_thread(blas_host):
    done = assert_unchanged(blas_host, "large", "end-thread", env={"INNERTILE_THREADS": 6})
    assert counts(done) == (1, 0)


def test_a_trace_keeps_no_descriptor_and_gets_every_process(blas_host):
    settings = {"INNERTILE_TRACE": "trace.json"}
    script = '"$0" close & "$0" large & wait; "$1" info'
    assert hosting("sh", "-ec", script, blas_host, PROGRAM, env=settings).returncode == 0
    assert Path("own.txt").read_text() == "own\n"
    chunks = [event for event in json.loads(Path("trace.json").read_text()) if event["ph"] == "X"]
    assert len({(chunk["pid"], chunk["args"]["call"]) for chunk in chunks}) == 3


def test_a_trace_spares_a_file_that_holds_something_else(blas_host):
    Path("notes.txt").write_text("mine")
    done = assert_unchanged(blas_host, "large", env={"INNERTILE_TRACE": "notes.txt"})
    assert "it holds something else than a trace" in done.stderr
    assert Path("notes.txt").read_text() == "mine"


def test_a_limit_on_the_size_of_files(blas_host):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    settings = {"INNERTILE_TRACE": "trace.json"}
    done = assert_unchanged(blas_host, "large", "large", env=settings, preexec_fn=limit)
    assert "INNERTILE_TRACE lacks some events" in done.stderr
    assert json.loads(Path("trace.json").read_text())


def test_a_line_to_a_broken_pipe_ends_nothing(blas_host):
    reader, writer = os.pipe()
    os.close(reader)
    command = [PROGRAM, "run", blas_host, "large"]
    settings = os.environ | {"INNERTILE_VERBOSE": "1"}
    assert subprocess.check_output(command, stderr=writer, env=settings) == b"320\n"
    os.close(writer)


@pytest.mark.parametrize("ignored", [[], [signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ]], ids=len)
def test_inherited_signal_settings_and_variables(ignored):
    def ignore():
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)

    assert_unchanged("grep", "^Sig[BI]", "/proc/self/status", preexec_fn=ignore)
    assert_unchanged("sh", "-c", 'echo "$LC_CTYPE"', before=["env", "-i", "LANG=C"])


def test_a_filter_that_kills_for_tuning(blas_host, llama, model):
    filtered = [build("without_tuning.c")]
    done = assert_unchanged(blas_host, *["large"] * 20, before=filtered)
    assert counts(done) == (20, 0)
    # LLVM's OpenMP would be killed for its own affinity.
    bench = [llama / "bin/llama-bench", "-m", model, "-p", 8, "-n", 2, "-r", 1]
    done = hosting(*bench, before=filtered, env={"KMP_AFFINITY": "disabled"})
    assert done.returncode == 0, done.stderr
    assert "MiB packed" in done.stderr


def test_a_call_that_comes_by_a_jump_reaches_the_real_function():
    shared = ["-shared", "-fPIC"]
    llama = build("tail_calls.c", *shared, "-DIS_LLAMA", name="libllama.so")
    wrapper = build("tail_calls.c", *shared, llama, name="libwrapper.so")
    script = "import ctypes, sys; wrapper = ctypes.CDLL(sys.argv[1]); wrapper.Start(); "
    script += "print(ctypes.c_int.in_dll(wrapper, 'calls').value)"
    assert assert_unchanged(sys.executable, "-c", script, wrapper).stdout == "1\n"


def test_a_program_with_a_shared_address_sanitizer():
    runtime = alone("clang-22", "--print-runtime-dir").stdout.strip()
    flags = ["-fsanitize=address", "-shared-libasan", f"-Wl,-rpath,{runtime}"]
    done = assert_unchanged(build("blas_host.c", *flags, reference_blas()), "tiny", "large")
    assert counts(done) == (1, 1)


@pytest.mark.parametrize("folder", ["my tools", "a:b"])
def test_installed_under_any_name_around_a_script_that_sets_the_library_path(blas_host, folder):
    prefix = Path(folder).absolute()
    (prefix / "lib").mkdir(parents=True)
    for name in ("innertile.so.0", "innertile_run.so", "innertile_blas.so", "ggml-innertile.so"):
        shutil.copy(BUILD / f"lib/lib{name}", prefix / "lib")
    (prefix / "bin").mkdir()
    command = shutil.copy(BUILD / "bin/innertile", prefix / "bin")
    done = alone(command, "run", "sh", "-c", 'LD_LIBRARY_PATH=/nowhere exec "$0" large', blas_host)
    assert (done.stdout, counts(done), len(done.stderr.splitlines())) == ("320\n", (1, 0), 1)


def test_the_working_folder_is_not_searched_for_libraries(blas_host):
    for name in ("libm.so.6", "libc.so.6", "libinnertile.so.0"):
        Path(name).write_text("junk")
    assert alone(PROGRAM, "info").returncode == 0
    assert counts(assert_unchanged(blas_host, "large")) == (1, 0)

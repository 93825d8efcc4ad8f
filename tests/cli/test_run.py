"""`innertile run` and `innertile compare`. tests/ggml runs them on llama.cpp itself."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from command import HANG_SECONDS, PROGRAM, fail, run, save, small, succeed

MULTIPLY = "import numpy; a = numpy.ones((400, 400)); assert (a @ (a + 1))[0, 0] == 800"


def python(script):
    return [sys.executable, "-c", script]


@contextmanager
def started(script, **options):
    """`innertile run`, once the script has printed a line."""
    command = [PROGRAM, "run", "--", *python(script)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
    ) as job:
        try:
            job.stdout.readline()
            yield job
        finally:
            job.kill()


def test_arguments_input_and_output_pass_unchanged():
    words = ["", "a b", "[a,b]", "--help", "--", "$HOME", "'\"", "é\n", "run"]
    script = "import json, sys; print(json.dumps([sys.stdin.read(), *sys.argv[1:]]))"
    done = run("run", "--", *python(script), *words, input=b"typed")
    assert json.loads(done.stdout) == ["typed", *words]


def test_the_dashes_may_be_left_out():
    assert run("run", "echo", "-n", "--", "--help").stdout == b"-- --help"


@pytest.mark.parametrize(
    ("ending", "status", "cause"),
    [
        ("exit 0", 0, "no product reached Innertile through a shared ggml or BLAS"),
        ("exit 42", 42, "the program failed with status 42 before any came"),
        ("kill -SEGV $$", -signal.SIGSEGV, "signal 11 ended the program before any had finished"),
    ],
)
def test_it_ends_as_the_command_does(ending, status, cause):
    done = run("run", "--", "sh", "-c", f"ulimit -c 0; {ending}")
    assert done.returncode == status
    assert done.stderr.decode() == f"innertile: served no calls: {cause}\n"


def test_a_command_that_cannot_run_is_named():
    Path("plain").touch()
    for name, status, cause in (("./none", 127, "No such file"), ("./plain", 126, "Permission")):
        done = run("run", "--", name)
        assert done.returncode == status
        (line,) = done.stderr.decode().splitlines()
        assert line.startswith(f"innertile: cannot run {name}: {cause}")
    assert fail("run") == "innertile: give the command to run"


WAITING = """
import signal, sys
waited = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, waited)
print(flush=True)
while (number := signal.sigwait(waited)) != signal.SIGTERM:
    print(number.name, flush=True)
sys.exit(7)
"""


def test_signals_are_passed_on():
    with started(WAITING) as job:
        job.send_signal(signal.SIGUSR1)
        assert job.stdout.readline() == b"SIGUSR1\n"
        job.terminate()
        assert job.wait(HANG_SECONDS) == 7


def test_ctrl_c_arrives_once():
    """llama-cli takes a second one as an order to quit."""
    keyboard, terminal = pty.openpty()

    def take_terminal():
        os.close(os.open(os.ttyname(terminal), os.O_RDWR))

    with started(WAITING, stdin=terminal, start_new_session=True, preexec_fn=take_terminal) as job:
        # While stopped, it cannot send a second one so soon that the two become one.
        job.send_signal(signal.SIGSTOP)
        os.write(keyboard, b"\x03")
        assert job.stdout.readline() == b"SIGINT\n"
        job.send_signal(signal.SIGCONT)
        job.terminate()
        assert (job.stdout.read(), job.wait(HANG_SECONDS)) == (b"", 7)
    os.close(keyboard)
    os.close(terminal)


def test_killing_it_kills_the_command():
    with started(WAITING) as job:
        job.kill()
        # The pipe ends only when the command has.
        assert job.communicate(timeout=HANG_SECONDS)[0] == b""


def test_blas_calls_are_counted_over_all_processes_however_they_end():
    script = f"{MULTIPLY}\nimport os\nif os.fork(): os.wait()\n{MULTIPLY}\nos.kill(os.getpid(), 9)"
    done = run("run", "--", *python(script))
    assert done.returncode == -signal.SIGKILL
    assert re.match(rb"innertile: served 3 BLAS or library calls in \S+ s, of \S+ s", done.stderr)


def test_the_user_s_own_preloads_stay_first():
    done = run("run", "--", "printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"})
    assert done.stdout.startswith(b"libm.so.6:/")


def compiled(name, source, *options):
    subprocess.run(
        ["clang-22", "-xc", "-", *options, "-o", name], input=source.encode(), check=True
    )
    return f"./{name}"


def summary_of(*command, **options):
    return run("run", *command, **options).stderr.decode()


def test_a_static_program_is_the_reason_that_nothing_is_served():
    program = compiled("static", "int main() {}", "-static")
    assert "served no calls: the program loads no libraries" in summary_of(program)


def test_a_program_that_lacks_a_library_did_not_start():
    library = compiled("libgone.so", "", "-shared")
    program = compiled("program", "int main() {}", "-L.", "-Wl,--no-as-needed", "-lgone")
    Path(library).unlink()
    assert summary_of(program).endswith("innertile: served no calls: the program did not start\n")


@pytest.mark.parametrize(
    ("name", "text", "options", "advice"),
    [
        ("llama-cli", "ggml-cpu.c", [], "llama-cli has ggml linked in statically"),
        ("llama-cli", "ggml-cpu.c", ["-static"], "-DBUILD_SHARED_LIBS=ON"),
        ("ollama", "ggml-cpu.c", [], "this Ollama has ggml built in"),
        ("ollama", "a client", [], "Ollama ran no model here"),
    ],
)
def test_a_program_with_its_own_ggml_is_named(name, text, options, advice):
    compiled(name, f'const char* text = "{text}"; int main() {{}}', *options)
    assert advice in summary_of(name, env={"PATH": str(Path.cwd())})


LOADING = "import ctypes, sys; ctypes.CDLL('./{}'); "


@pytest.mark.parametrize(
    ("library", "advice"),
    [
        ("libtorch_cpu.so", "call innertile.torch.optimize(model)"),
        ("libonnxruntime.so.1", "ONNX Runtime multiplies with kernels of its own"),
        ("libjulia.so.1", "libblastrampoline"),
    ],
)
def test_a_library_with_kernels_of_its_own_is_named(library, advice):
    compiled(library, "", "-shared")
    assert advice in summary_of(*python(LOADING.format(library)))
    with started(
        LOADING.format(library) + "print(flush=True); input()", stdin=subprocess.PIPE
    ) as job:
        job.terminate()
        assert advice in job.stderr.read().decode()


def test_numpys_solve_is_said_to_gain_nothing():
    summary = summary_of(
        *python("import numpy; numpy.linalg.solve(numpy.eye(300), numpy.eye(300))")
    )
    assert "innertile: served no calls" in summary
    assert "LAPACK calls, such as solve and svd, stayed within the program's OpenBLAS" in summary


def test_compare_times_any_command_in_turns():
    Path("input").write_text("skipped\nread\n")
    script = 'read word; echo "$word ${LD_PRELOAD:+with}" >>turns; echo hidden'
    with Path("input").open("rb", buffering=0) as file:
        file.read(8)
        done = run("compare", "--rounds", "3", "sh", "-c", script, stdin=file)
    turns = ["read ", "read with"]
    assert Path("turns").read_text().splitlines() == [*turns, *turns[::-1], *turns]
    assert re.search(r"\| [\d.]+ +\| [\d.]+ +\| [\d.]+× \([\d.]+–[\d.]+\)", done.stdout.decode())
    assert b"hidden" not in done.stdout
    assert done.stderr.decode().count("served no calls") == 1


def test_compare_says_why_it_has_no_table():
    assert fail("compare") == "innertile: give the command to compare"
    assert "--rounds" in fail("compare", "--rounds", "0", "--", "true")
    unserved = run("compare", compiled("llama-bench", "int main() {}"))
    assert unserved.stderr.endswith(b"or BLAS\ninnertile: there is nothing to compare\n")
    done = run("compare", "test", "-f", "gone.gguf")
    assert (done.returncode, done.stderr) == (
        1,
        b"innertile: `test -f gone.gguf` failed without Innertile\n",
    )
    done = run("compare", "sh", "-c", '[ -z "$LD_PRELOAD" ] || exit 3')
    assert done.returncode == 3
    assert done.stderr.endswith(b"failed with Innertile\n")


def test_help_is_a_command_too():
    assert succeed("help") == succeed("--help")
    assert succeed("help", "run") == succeed("run", "--help")


@pytest.mark.parametrize(
    ("settings", "line"),
    [
        ({"INNERTILE_VERBOSE": "False", "INNERTILE_THREADS": " 2\r"}, b""),
        (
            {"INNERTILE_THREADS": "two"},
            b'innertile: INNERTILE_THREADS="two" is no number of threads',
        ),
    ],
)
def test_variables_as_people_type_them(settings, line):
    save("a.npy", small(300, 300))
    done = run("matmul", "a.npy", "a.npy", "-o", "c.npy", env=settings)
    assert (done.returncode, done.stderr.split(b";")[0]) == (0, line)

"""`innertile run` and `innertile compare`. tests/ggml runs them on llama.cpp itself."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import BUILD, HANG_SECONDS, PROGRAM, fail, run

MULTIPLY = "import numpy; a = numpy.ones((99, 99)); assert (a @ (a + 1))[0, 0] == 198"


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


@pytest.mark.parametrize(
    ("ending", "status"), [("exit 42", 42), ("kill -SEGV $$", -signal.SIGSEGV)]
)
def test_it_ends_as_the_command_does(ending, status):
    done = run("run", "--", "sh", "-c", f"ulimit -c 0; {ending}")
    assert done.returncode == status
    assert done.stderr.startswith(b"innertile: served no calls: the program used no shared ggml")


def test_a_command_that_cannot_run_is_named():
    Path("plain").touch()
    for name, status, cause in (("./none", 127, "No such file"), ("./plain", 126, "Permission")):
        done = run("run", "--", name)
        assert done.returncode == status
        (line,) = done.stderr.decode().splitlines()
        assert line.startswith(f"innertile: cannot run {name}: {cause}")
    assert fail("run") == "innertile: give the command to run after --"


def test_the_command_s_signal_settings_are_the_caller_s():
    show = ["grep", "^Sig[BI]", "/proc/self/status"]

    def ignore_hangups():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    plain, wrapped = (
        subprocess.run([*start, *show], preexec_fn=ignore_hangups, capture_output=True).stdout
        for start in ([], [PROGRAM, "run", "--"])
    )
    assert wrapped == plain != b""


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
    assert re.fullmatch(
        rb"innertile: served 3 BLAS or library calls in \S+ s, of \S+ s\n", done.stderr
    )


def test_the_user_s_own_preloads_stay_first():
    done = run("run", "--", "printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"})
    assert done.stdout.startswith(b"libm.so.6:/")


def test_a_static_program_is_the_reason_that_nothing_is_served():
    subprocess.run(
        ["clang-22", "-static", "-xc", "-", "-o", "static"], input=b"int main() {}", check=True
    )
    done = run("run", "--", "./static")
    assert done.returncode == 0
    assert b"served no calls: the program loads no libraries" in done.stderr


def test_it_works_from_a_folder_whose_name_has_a_space():
    prefix = Path("my tools").absolute()
    (prefix / "lib").mkdir(parents=True)
    for name in ("innertile.so.0", "innertile_run.so", "innertile_blas.so", "ggml-innertile.so"):
        shutil.copy(BUILD / f"lib/lib{name}", prefix / "lib")
    (prefix / "bin").mkdir()
    command = [shutil.copy(PROGRAM, prefix / "bin"), "run", "--", *python(MULTIPLY)]
    done = subprocess.run(command, capture_output=True, check=True)
    assert done.stderr.startswith(b"innertile: served 1 BLAS or library call in")


def test_compare_says_why_it_has_no_table():
    assert fail("compare") == "innertile: give the llama-bench command after --"
    assert "--rounds" in fail("compare", "--rounds", "0", "--", "true")
    assert "true printed no results" in fail("compare", "--", "true")
    unserved = python("""print('{"avg_ts": 1}')""")
    assert "nothing to compare: the program used no shared ggml" in fail("compare", "--", *unserved)
    done = run("compare", "--", "sh", "-c", "exit 3")
    assert (done.returncode, done.stderr) == (3, b"innertile: sh failed with the plug-in\n")

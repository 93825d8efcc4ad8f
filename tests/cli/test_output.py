"""The output appears whole or not at all."""

import contextlib
import io
import os
import resource
import signal
import stat
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from command import (
    HANG_SECONDS,
    PROGRAM,
    assert_same,
    fail,
    matmul,
    refused_matmul,
    save,
    small,
    succeed,
)

A, B = small(4, 4), small(4, 4, seed=1)


def command(output):
    return "matmul", save("a.npy", A), save("b.npy", B), "-o", output


def listing():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("name", ["c", "résultat: 1.npy", "n" * 255], ids=["bare", "odd", "long"])
def test_only_the_output_appears(name):
    succeed(*command(name), umask=0o027)
    assert_same(np.load(name), A @ B)
    assert listing() == ["a.npy", "b.npy", name]
    assert stat.S_IMODE(Path(name).stat().st_mode) == 0o640


def test_replaced_file_keeps_its_permissions():
    Path("out.npy").write_bytes(bytes(10000))
    Path("out.npy").chmod(0o600)
    assert_same(matmul(A, B), A @ B)
    assert stat.S_IMODE(Path("out.npy").stat().st_mode) == 0o600
    assert Path("out.npy").stat().st_size == 128 + A.nbytes


def test_output_may_be_an_input():
    save("out.npy", A)
    assert_same(matmul("out.npy", B, "--c", "out.npy"), A @ B + A)


@pytest.mark.parametrize("exists", [False, True])
def test_links_are_followed_and_kept(exists):
    Path("folder").mkdir()
    Path("out.npy").symlink_to("folder/link")
    Path("folder/link").symlink_to("real.npy")
    if exists:
        Path("folder/real.npy").touch()
    matmul(A, B)
    assert Path("out.npy").is_symlink()
    assert_same(np.load("folder/real.npy"), A @ B)


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output(name):
    piped = succeed(*command(name))
    assert_same(np.load(io.BytesIO(piped)), A @ B)
    Path("log").write_bytes(b"before")
    with Path("log").open("ab") as log:
        succeed(*command(name), stdout=log)
    assert Path("log").read_bytes() == b"before" + piped


def test_named_pipe_is_written_and_not_replaced():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        succeed(*command("pipe"))
        assert_same(np.load(io.BytesIO(pipe.read())), A @ B)
    assert Path("pipe").is_fifo()


def test_terminal_is_refused():
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb"), os.fdopen(terminal, "wb") as stream:
        assert "terminal" in fail(*command("-"), stdout=stream)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone/c.npy", "No such file"), (".", "Is a directory"), ("loop", "Too many levels")],
)
def test_paths_that_cannot_be_written(name, cause):
    Path("loop").symlink_to("loop")
    assert f"cannot write {name}: {cause}" in fail(*command(name))
    assert listing() == ["a.npy", "b.npy", "loop"]


def test_full_device():
    with Path("/dev/full").open("wb") as full:
        assert "No space left on device" in fail(*command("-"), stdout=full)


def test_write_that_fails_halfway():
    message = refused_matmul(small(100, 2), small(2, 100), limits={resource.RLIMIT_FSIZE: 20000})
    assert message == "innertile: cannot write out.npy: File too large"


def has_output_open(process):
    with contextlib.suppress(FileNotFoundError):
        files = [link.readlink() for link in Path(f"/proc/{process.pid}/fd").iterdir()]
        return any(file.parent == Path.cwd() / "results" for file in files)
    return False


def has_unnamed_files():
    with contextlib.suppress(OSError):
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
        return True
    return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_interrupted_run(number):
    if number == signal.SIGKILL and not has_unnamed_files():
        pytest.skip("this file system has no O_TMPFILE, so SIGKILL leaves the temporary file")
    # Sparse zeros whose product takes a petaflop, so that it cannot finish before the signal.
    np.lib.format.open_memmap("a.npy", "w+", "f4", (2**13, 2**23))
    output = Path("results/c.npy")
    output.parent.mkdir()
    output.write_bytes(b"previous")
    process = subprocess.Popen(
        [PROGRAM, "matmul", "a.npy", "a.npy", "--transpose-b", "-o", output],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        while process.poll() is None and not has_output_open(process):
            time.sleep(0.005)
        process.send_signal(number)
        assert process.wait(HANG_SECONDS) == -number
    finally:
        process.kill()
        Path("a.npy").unlink()
    assert output.read_bytes() == b"previous"
    assert list(output.parent.iterdir()) == [output]

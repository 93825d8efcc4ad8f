"""The README's commands run as they stand. tests/python/test_manuals.py runs its Python."""

import os
import re
import subprocess

from ggml_paths import COMMAND, ROOT

COMMANDS = [
    line.partition("#")[0].strip()
    for block in re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    for line in block.splitlines()
]
# llama-cli can hang if it is told to leave before its engine has started, so it must answer
# something first. That is a refusal, since it aborts on the bytes that a random model says.
CONTEXT = 256
CHAT = "x " * 8 * CONTEXT + "\n/exit\n"


def shell(command, folder, **settings):
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=os.environ | settings,
        input=CHAT,
        capture_output=True,
        errors="replace",
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, f"{command}: {done.stderr[-3000:]}"
    return done


def test_no_command_is_left_out():
    # `make test` is this run, and tests/packages/test_wheel.py installs by pip.
    others = [command for command in COMMANDS if not command.startswith("innertile ")]
    assert others == ["make run", "make test", "pip install ."]


def test_make_run():
    # Other tests are using the build, so it is taken as done.
    output = shell("make --no-print-directory --old-file=build run", ROOT, MAKEFLAGS="").stdout
    limits = re.findall(r"\d (?:Gop|GB)/s +\d+% of (.*)", output)
    assert limits == ["the CPU's peak", "the CPU's peak", "memory's bandwidth"]
    assert output.splitlines()[-1].strip().removeprefix("build/bin/") in COMMANDS


def test_the_commands_serve_a_model(stock, model, tmp_path):
    (tmp_path / "model.gguf").symlink_to(model())
    path = f"{COMMAND.parent}:{stock / 'bin'}:{os.environ['PATH']}"
    commands = [command for command in COMMANDS if command.startswith("innertile ")]
    assert commands
    settings = {"PATH": path, "OMP_WAIT_POLICY": "passive", "LLAMA_ARG_CTX_SIZE": str(CONTEXT)}
    for command in commands:
        said = shell(command, tmp_path, **settings).stderr
        assert "innertile: serving attention and weights" in said, command

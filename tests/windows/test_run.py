"""`innertile run` and `innertile compare` start a program as a Windows shell would."""

import shutil
import subprocess

import pytest
from wine import BUILD, ROOT, compile_c, windows_path, wine

COMMAND = BUILD / "bin/innertile.exe"


@pytest.fixture(scope="session")
def child(tmp_path_factory):
    folder = tmp_path_factory.mktemp("größe 模型 ") / "a b"
    folder.mkdir()
    return compile_c("run_child.c", folder, "-municode")


def words_in(folder):
    return (folder / "words").read_bytes().decode("utf-16-le").split("\0")[:-1]


def test_words_arrive_as_they_were_given(child, tmp_path):
    words = ["", "a b", 'a"b', "\\", 'a\\"b', "a b\\", "\\\\host\\x", "%PATH%", "&^|", "模型", "\t"]
    done = wine(COMMAND, "run", "--", windows_path(child), "words", *words, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert words_in(tmp_path) == words
    assert "served no calls: nothing loaded the plug-in" in done.stderr
    assert "a BLAS program must be linked" in done.stderr


@pytest.mark.parametrize(
    "typed",
    [
        'run_child line a "b" "c&d" *.txt "*.txt2" ""',
        'cmd /c run_child line "a&echo b" "<|c|>"',
        "first.bat --ctx=512 1,2",
    ],
)
def test_quotes_stay_where_they_were_typed(child, tmp_path, typed):
    shutil.copy(child, tmp_path)
    (tmp_path / "first.bat").write_text("@run_child line %1 %3\r\n")
    alone, served = (
        wine(child, "shell", cwd=tmp_path, TYPED=prefix + typed).stdout
        for prefix in ("", f"{windows_path(COMMAND)} run -- ")
    )
    assert alone.split()[0] == "line"
    assert served == alone


def test_descriptors_beyond_the_standard_ones_are_passed_on(child, tmp_path):
    shutil.copy(child, tmp_path)
    command = [windows_path(COMMAND), "run", child.name, "third"]
    assert wine(child, "give", *command, cwd=tmp_path).stdout == "third"


def test_a_program_is_found_in_the_path_without_its_extension(child, tmp_path):
    wine(
        COMMAND, "run", child.stem, "words", "x", cwd=tmp_path, WINEPATH=windows_path(child.parent)
    )
    assert words_in(tmp_path) == ["x"]


def test_a_batch_file_gets_its_words_as_text(child, tmp_path):
    shutil.copy(child, tmp_path)
    (tmp_path / "my server.bat").write_text(f"@{child.name} words %*\r\n")
    words = ["a b", "x&echo", "y>z", "plain"]
    assert wine(COMMAND, "run", "my server", *words, cwd=tmp_path).returncode == 0
    assert words_in(tmp_path) == words
    refused = wine(COMMAND, "run", "my server", "%PATH%", cwd=tmp_path)
    assert refused.returncode == 126
    assert "a batch file cannot be given" in refused.stderr
    assert words_in(tmp_path) == words


def test_a_command_that_cannot_start_ends_as_in_a_shell(tmp_path):
    missing = wine(COMMAND, "run", "größe", cwd=tmp_path)
    assert missing.returncode == 127
    assert missing.stderr == "innertile: cannot run größe: there is no such program\n"
    (tmp_path / "text.exe").write_text("no program")
    assert wine(COMMAND, "run", "text", cwd=tmp_path).returncode == 126


def status_in_a_console(child, *words):
    line = subprocess.list2cmdline(
        [windows_path(COMMAND), words[0], windows_path(child), *words[1:]]
    )
    return int(wine(child, "watch", line, timeout=60).stdout)


@pytest.mark.parametrize(("command", "status"), [("run", 3), ("run", 0xC0000005), ("compare", 300)])
def test_the_whole_status_is_passed_on(child, command, status):
    assert status_in_a_console(child, command, "exit", str(status)) == status


def test_after_ctrl_c_it_waits_for_the_program(child):
    assert status_in_a_console(child, "run", "interrupt") == 42


def test_the_program_ends_if_run_is_killed(child):
    line = subprocess.list2cmdline([windows_path(COMMAND), "run", windows_path(child), "linger"])
    assert wine(child, "kill", line, timeout=90).stdout == "gone"


def test_an_ollama_that_loads_no_plugin_is_explained(child, tmp_path):
    shutil.copy(child, tmp_path / "ollama.exe")
    done = wine(COMMAND, "run", "ollama", "serve", cwd=tmp_path)
    assert "Ollama replaces GGML_BACKEND_PATH when it picks a GPU" in done.stderr


def test_each_turn_of_compare_reads_the_same_file(child, tmp_path):
    (tmp_path / "given").write_text("abc")
    command = [ROOT / "scripts/wine", COMMAND, "compare", "--rounds", "2", windows_path(child)]
    with (tmp_path / "given").open() as given:
        done = subprocess.run(
            [*command, "input"], stdin=given, cwd=tmp_path, capture_output=True, check=True
        )
    assert (tmp_path / "input").read_text() == "abc" * 4
    assert b"medians of 2 rounds" in done.stdout

"""INNERTILE_VERBOSE, INNERTILE_TRACE and `innertile trace`."""

import collections
import json
import os
from pathlib import Path

import pytest
from command import fail, matmul, run, save, small, succeed
from gguf_files import write_model

HEADING = ["process", "call", "name", "shape", "thread", "chunks", "microseconds"]


def event(name, call, thread, duration, process=7):
    arguments = {"call": call, "chunk": 0, "shape": "2x3x4"}
    fields = {"name": name, "cat": "multiply", "ph": "X", "ts": 0, "dur": duration}
    return fields | {"pid": process, "tid": thread, "args": arguments}


EVENTS = [
    {"name": "thread_name", "ph": "M", "pid": 7, "tid": 1, "args": {"name": "main"}},
    event("down", 10, 1, 4),
    event("up", 9, 2, 1.5),
    event("up", 9, 1, 10),
    event("child", 9, 1, 1, process=8),
    event("up", 9, 2, 2.25e1),
]
SUMMARY = [
    HEADING,
    ["7", "9", "up", "2x3x4", "1", "1", "10.0"],
    ["7", "9", "up", "2x3x4", "2", "2", "24.0"],
    ["7", "10", "down", "2x3x4", "1", "1", "4.0"],
    ["8", "9", "child", "2x3x4", "1", "1", "1.0"],
]
UNCLOSED = "[\n" + ",\n".join(map(json.dumps, EVENTS))


def table(output):
    return [line.split() for line in output.decode().splitlines()]


@pytest.mark.parametrize(
    "text",
    [
        UNCLOSED + "\n]\n",
        UNCLOSED,
        UNCLOSED + ",\n",
        "\ufeff" + json.dumps(EVENTS, indent=2).replace("\n", "\r\n"),
    ],
    ids=["whole", "killed", "killed after a comma", "saved by an editor"],
)
def test_one_line_for_each_thread_and_matmul(text):
    Path("t.json").write_bytes(text.encode())
    assert table(succeed("trace", "t.json")) == SUMMARY
    assert table(succeed("trace", "-", input=text.encode())) == SUMMARY


def test_trace_cut_inside_an_event():
    last = json.dumps(EVENTS[1])
    for size in range(1, len(last)):
        done = run("trace", "-", input=f"{UNCLOSED},\n{last[:size]}".encode())
        assert (done.returncode, table(done.stdout)) == (0, SUMMARY)
        assert b"ends inside an event" in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("1,2\n3,4\n", "not a trace"),
        ("[1, 2]", "not a trace"),
        ('[{"name": "paint", "ph": "X", "dur": 1}]', "not a trace"),
        (UNCLOSED.replace('"down"', "down"), "event 2 is not valid JSON"),
        (json.dumps([event("up", 1, 1, "long")]), "event 1 needs numbers"),
    ],
    ids=["empty", "csv", "numbers", "another tracer", "syntax", "wrong type"],
)
def test_bad_traces(text, cause):
    Path("t.json").write_text(text)
    assert f"cannot read t.json: {cause}" in fail("trace", "t.json")


def test_paths_that_hold_no_trace():
    assert "gone.json: No such file" in fail("trace", "gone.json")
    assert ".: Is a directory" in fail("trace", ".")


def test_trace_of_a_real_run():
    matmul(small(500, 300), small(300, 400), env={"INNERTILE_TRACE": "t.json"})
    chunks = [e for e in json.loads(Path("t.json").read_text()) if e["ph"] == "X"]
    assert "multiply" in {e["cat"] for e in chunks}
    heading, *rows = table(succeed("trace", "t.json"))
    assert heading == HEADING
    assert {(row[2], row[3]) for row in rows} == {("matmul", "500x400x300")}
    taken = collections.Counter(e["tid"] for e in chunks)
    assert {int(row[4]): int(row[5]) for row in rows} == taken


def test_verbose_shows_one_line_with_the_shape():
    operands = save("a.npy", small(50, 30)), save("b.npy", small(30, 40))
    done = run("matmul", *operands, "-o", "c.npy", env={"INNERTILE_VERBOSE": "1"})
    (line,) = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout) == (0, b"")
    assert line.startswith("innertile:")
    assert "50x40x30" in line.replace("×", "x")


@pytest.mark.parametrize("name", ['say"\\é', "a\x1b[2J\nb", "c1\x9b2J"], ids=ascii)
def test_tensor_names_stay_text(name):
    write_model({name: small(400, 300)})
    settings = {"INNERTILE_TRACE": "t.json", "INNERTILE_VERBOSE": "1"}
    done = run("matmul", save("x.npy", small(200, 300)), f"m.gguf:{name}", "-o", "y", env=settings)
    assert done.returncode == 0
    for line in done.stderr.decode().rstrip("\n").split("\n"):
        assert line.startswith("innertile:")
        assert line.isprintable()
    assert any(e["name"].startswith(name[0]) for e in json.loads(Path("t.json").read_text()))
    assert succeed("trace", "t.json").decode().replace(os.linesep, "").isprintable()


def test_names_in_a_trace_are_escaped():
    output = succeed("trace", "-", input=json.dumps([event('é"\x1b\n\u202e', 1, 1, 1)]).encode())
    assert table(output)[1][2] == r'é"\x1b\x0a\xe2\x80\xae'

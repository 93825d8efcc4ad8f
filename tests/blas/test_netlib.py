"""Netlib's testers, from Debian's libblas-test. They exit with 0 even when they fail."""

import re
import sysconfig
from pathlib import Path

import pytest
from preload import run_preloaded, served

TESTERS = Path("/usr/lib") / (sysconfig.get_config_var("MULTIARCH") or "") / "blas"
RAISED_SIZES = "0 1 7 33 65"
ROUTINES = [
    *((letter, "gemv", 2) for letter in "sdcz"),
    *((letter, name, 3) for letter in "sdcz" for name in ("gemm", "syrk")),
    *((letter, "herk", 3) for letter in "cz"),
]

pytestmark = pytest.mark.skipif(not TESTERS.is_dir(), reason="needs Debian's libblas-test")


def settings_for(path, routine, sizes):
    """The tester's own input, with the other routines switched off."""
    text = re.sub(rf"(?m)^(?!{routine} )(\w+ +)T PUT", r"\1F PUT", path.read_text())
    if sizes:
        text, changes = re.subn(
            r"(?m)^.*NUMBER OF VALUES OF N\n.*$", f"{len(sizes.split())}\n{sizes}", text
        )
        assert changes == 1
    return text


def run_tester(program, settings, folder):
    # The testers need the reference library, whichever one the system prefers.
    env = {"LD_LIBRARY_PATH": str(TESTERS)}
    return run_preloaded(TESTERS / program, input=settings, cwd=folder, env=env)


@pytest.mark.parametrize("sizes", [None, RAISED_SIZES], ids=["stock", "raised"])
@pytest.mark.parametrize(("letter", "name", "level"), ROUTINES)
class TestNetlib:
    def test_fortran(self, letter, name, level, sizes, tmp_path):
        routine = (letter + name).upper()
        settings = settings_for(TESTERS / f"{letter}blat{level}.in", routine, sizes)
        done = run_tester(f"xblat{level}{letter}", settings, tmp_path)
        summary = (tmp_path / f"{letter}blat{level}.out").read_text()
        assert re.search(rf"{routine} +PASSED THE TESTS OF ERROR-EXITS", summary), summary
        passed = re.search(rf"{routine} +PASSED THE COMPUTATIONAL TESTS \( *(\d+) CALLS", summary)
        assert passed, summary
        # Calls that change nothing are not reported.
        assert served(done)[f"{letter}{name}_"] > int(passed[1]) / 3

    def test_cblas(self, letter, name, level, sizes, tmp_path):
        routine = f"cblas_{letter}{name}"
        settings = settings_for(TESTERS / f"{letter}in{level}", routine, sizes)
        done = run_tester(f"x{letter}cblat{level}", settings, tmp_path)
        assert re.search(rf"{routine} +PASSED THE TESTS OF ERROR-EXITS", done.stdout), done.stdout
        passed = re.findall(
            rf"{routine} +PASSED THE (?:\w+-MAJOR +)?COMPUTATIONAL TESTS \( *(\d+) CALLS",
            done.stdout,
        )
        assert len(passed) == 2, done.stdout
        assert served(done)[routine] > sum(map(int, passed)) / 3

"""Copies of weights never cost a run that llama.cpp alone would finish."""

import sys

import pytest
from gguf import GGMLQuantizationType
from hosts import HERE, alone, counts, hosting
from llama_random_models import write_llama

# Innertile's threads and scratch fit in this, and copies of the model do not.
MARGIN = 24 << 20
# The model's cache takes 2 KiB a cell.
FEW_CELLS, MANY_CELLS = 256, 262144
# glibc would reserve 64 MiB of addresses for each thread that it can.
SETTINGS = {"MALLOC_ARENA_MAX": 1, "INNERTILE_THREADS": 2, "OMP_WAIT_POLICY": "passive"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.gguf"
    write_llama(path, GGMLQuantizationType.Q8_0, fraction=16)
    assert path.stat().st_size > 3 * MARGIN
    yield path
    path.unlink()


@pytest.fixture(params=["data", "addresses"])
def run(request, llama, model):
    """Gives the bytes taken after each context, and the run."""

    def run(way, room, *contexts, **settings):
        host = [sys.executable, HERE / "limited_llama.py", llama / "lib/libllama.so", model]
        done = way(*host, request.param, room, *contexts, env=SETTINGS | settings)
        assert done.returncode == 0, done.stderr[-2000:]
        return [int(line) for line in done.stdout.split()], done

    return run


@pytest.mark.parametrize("settings", [{}, {"INNERTILE_GGML_BUDGET": "1T"}], ids=str)
def test_a_cache_that_leaves_no_room(run, settings):
    [needed], _ = run(alone, 0, MANY_CELLS)
    _, done = run(hosting, needed + MARGIN, MANY_CELLS, **settings)
    assert "of the weights stay in place, since no memory is spare" in done.stderr
    assert counts(done)[0] > 0


def test_copies_give_way_to_a_later_context(run):
    (first, needed), _ = run(alone, 0, FEW_CELLS, MANY_CELLS)
    (with_copies, _), _ = run(hosting, needed + MARGIN, FEW_CELLS, MANY_CELLS)
    assert with_copies - first > 2 * MARGIN

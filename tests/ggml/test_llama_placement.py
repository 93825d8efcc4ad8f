"""Which weights are packed, which are multiplied in place, and what the plug-in says."""

import ctypes
import re

import pytest
from ggml_api import run_script
from ggml_models import multiplied_weights
from ggml_paths import MOCKS, PLUGIN
from ggml_programs import MOST_DIVERGENCE, relabelled

BESIDE_A_REPACK = {"LD_PRELOAD": MOCKS, "MOCK_BUFFER_TYPE": "MOCK_REPACK"}


def mib(tensors):
    return f"{sum(tensor.n_bytes for tensor in tensors) / 2**20:.1f} MiB"


def assert_all_served(run, path):
    assert run.served == set(multiplied_weights(path))
    assert run.divergence < MOST_DIVERGENCE


def test_the_line_at_load(programs, recorded):
    taken = multiplied_weights(recorded)
    library = ctypes.CDLL(str(PLUGIN.with_name("libinnertile.so")))
    library.innertile_target.restype = ctypes.c_char_p
    target = library.innertile_target().decode()
    # llama-bench silences ggml's own log.
    bench = ["llama-bench", "-m", recorded, "-p", 4, "-n", 0, "-r", 1]
    assert programs.run(*bench).said == [
        f"serving attention and weights ({mib(taken.values())} packed) for {target}"
    ]
    silenced = programs.run(*bench, INNERTILE_VERBOSE="False")
    assert (silenced.said, silenced.served) == ([], set(taken))


def test_formats_that_innertile_lacks_stay_with_ggml(programs, model, stock, tmp_path):
    path = model("TQ2_0")
    programs.record(path)
    # Formats are matched by name, so under another one TQ2_0 stands for a later release's.
    run = programs.compare(path, **relabelled(stock, tmp_path, "tq2_0", "novel"))
    assert run.divergence < MOST_DIVERGENCE
    assert run.served == {"output.weight"}
    ternary = [t for t in multiplied_weights(path).values() if t.tensor_type.name == "TQ2_0"]
    assert f"{mib(ternary)} in the format novel" in run.said[0]


def test_weights_beyond_the_budget_are_multiplied_in_the_mapped_file(programs, recorded):
    plain = programs.compare(recorded, plugin=False, **BESIDE_A_REPACK)
    assert plain.mib_in("MOCK_REPACK") > 0.4
    run = programs.compare(recorded, INNERTILE_GGML_BUDGET="400k", **BESIDE_A_REPACK)
    assert 0.3 < run.mib_packed <= 0.4
    assert run.mib_in("MOCK_REPACK") == 0 < run.mib_in("CPU_Mapped")
    assert "in place beyond the budget of 0.4 MiB (INNERTILE_GGML_BUDGET)" in run.said[0]
    assert_all_served(run, recorded)


def test_no_copies_give_the_same_predictions(programs, recorded):
    programs.compare(recorded)
    packed = programs.compared.read_bytes()
    for run in (
        programs.compare(recorded, INNERTILE_GGML_BUDGET=0),
        programs.compare(recorded, "--no-repack"),
    ):
        (line,) = run.said
        assert "in place" in line
        assert run.mib_packed == 0
        assert_all_served(run, recorded)
    assert programs.compared.read_bytes() == packed


@pytest.mark.parametrize(("mapping", "home"), [("--mmap", 0), ("--no-mmap", 1)])
def test_packed_weights_replace_those_that_are_read_into_memory(programs, recorded, mapping, home):
    run = programs.compare(recorded, mapping)
    assert run.mib_packed > 0
    assert run.mib_in("CPU_INNERTILE") == pytest.approx(home * run.mib_packed, abs=0.1)
    assert_all_served(run, recorded)


@pytest.mark.parametrize(
    ("budget", "mib"), [("409600", 0.4), ("0.5MB", 0.5), (" 0.0005 GiB\r", 0.5), ("1e30T", None)]
)
def test_spellings_of_a_budget(programs, model, budget, mib):
    bench = ["llama-bench", "-m", model(), "-p", 4, "-n", 0, "-r", 1]
    (line,) = programs.run(*bench, INNERTILE_GGML_BUDGET=budget).said
    assert ("budget" not in line) if mib is None else (f"budget of {mib} MiB" in line)


def test_weights_are_packed_before_ggml_can_copy_them(programs, recorded):
    run = programs.compare(recorded, **BESIDE_A_REPACK)
    assert run.mib_in("MOCK_REPACK") == 0 < run.mib_packed
    assert_all_served(run, recorded)


def test_large_batches_still_go_to_a_device_that_asks_for_them(programs, recorded):
    gpu = {"LD_PRELOAD": MOCKS, "MOCK_GPU": 1}
    large = programs.compare(recorded, **gpu)
    assert "in place so that large batches can go to MOCK0" in large.said[0]
    assert large.divergence < MOST_DIVERGENCE
    rows = [
        int(c["args"]["shape"].split("x")[0]) for c in large.chunks if c["name"] in large.served
    ]
    assert max(rows, default=0) < 32
    assert_all_served(programs.compare(recorded, "-ub", 1, **gpu), recorded)


def test_two_models_at_once_share_the_budget(programs, model):
    first, second = model("Q8_0"), model("MXFP4_MOE")
    arguments = ["-m", first, "-md", second, "-p", "Hello", "-n", 16, "-c", 256]
    run = programs.run("llama-speculative", *arguments, INNERTILE_GGML_BUDGET="2M")
    packed = [float(re.search(r"([\d.]+) MiB packed", line)[1]) for line in run.said]
    assert len(packed) == 2
    assert 1.7 <= sum(packed) <= 2.1
    assert "beyond the budget" not in run.said[0]
    assert "beyond the budget" in run.said[1]
    assert run.served == {*multiplied_weights(first), *multiplied_weights(second)}


def test_a_freed_model_gives_its_budget_back(programs, model):
    models = ["-m", model("Q8_0"), "-m", model("Q4_0")]
    run = programs.run(
        "llama-bench", *models, "-p", 4, "-n", 0, "-r", 1, INNERTILE_GGML_BUDGET="1.5M"
    )
    assert ["budget" in line for line in run.said] == [False, False]


@pytest.mark.parametrize("budget", ["g", "-1", "nan", "8 gigs", "50%"])
def test_a_budget_that_is_no_size_is_named(programs, model, budget):
    bench = ["llama-bench", "-m", model(), "-p", 4, "-n", 0, "-r", 1]
    run = programs.run(*bench, INNERTILE_GGML_BUDGET=budget)
    assert f"ignoring INNERTILE_GGML_BUDGET={budget}," in run.said[0]
    assert run.mib_packed > 0


def test_weights_without_names_are_counted_each_for_itself(ggml_folder):
    """They are offered as whisper.cpp offers them."""
    script = """
assert ggml.load_plugin()
home, graph = ggml.extra_buffer_types()["CPU_INNERTILE"], Graph(ggml)
for _ in range(3):
    w = ggml.new_tensor_4d(graph.context, Type.F32, 512, 512, 1, 1)
    ctypes.c_void_p.from_address(w + BUFFER_AT).value = ggml.backend_buft_alloc_buffer(home, 0)
    print(ggml.backend_dev_supports_op(ggml.cpu, graph.op("mul_mat", w, w)))
"""
    offset = 24 if "altered" in str(ggml_folder) else 8
    script = f"import ctypes\nBUFFER_AT = {offset}" + script
    done = run_script(ggml_folder, script, INNERTILE_GGML_BUDGET="2.5M")
    assert done.stdout.split() == ["True", "True", "False"], done.stderr

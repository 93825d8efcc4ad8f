"""What the plug-in takes, what it leaves, and what it says."""

import ctypes
import os
import re
import subprocess

import gguf
import pytest
from ggml_api import run_script
from ggml_models import multiplied_weights
from ggml_paths import MOCK_BUFFER_TYPE, PLUGIN


def mib(tensors):
    return f"{sum(tensor.n_bytes for tensor in tensors) / 2**20:.1f} MiB"


def relabelled(library, old, new, folder):
    """A copy of one of ggml's libraries that gives another version."""
    contents = library.read_bytes()
    label = b"\0" + old + b"\0"
    assert contents.count(label) == 1
    copy = folder / library.name
    copy.write_bytes(contents.replace(label, (b"\0" + new).ljust(len(label), b"\0")))
    return copy


@pytest.fixture
def recorded(programs, model):
    programs.record(model())
    return model()


def test_the_report(programs, recorded):
    everything = gguf.GGUFReader(recorded).tensors
    taken = multiplied_weights(recorded).values()
    share = sum(t.n_bytes for t in taken) / sum(t.n_bytes for t in everything)
    left = [t for t in everything if t.name not in multiplied_weights(recorded)]
    library = ctypes.CDLL(str(PLUGIN.with_name("libinnertile.so")))
    library.innertile_target.restype = ctypes.c_char_p
    target = library.innertile_target().decode()
    assert programs.compare(recorded).said == [
        f"took {mib(taken)} of {mib(everything)} of weights ({share:.1%}) for {target}; "
        f"left {mib(left)} not multiplied"
    ]


def test_formats_that_innertile_lacks_stay_with_ggml(programs, model):
    path = model("TQ2_0")
    programs.record(path)
    run = programs.compare(path)
    assert run.divergence < 0.01
    assert run.served == {"output.weight"}
    ternary = [t for t in multiplied_weights(path).values() if t.tensor_type.name == "TQ2_0"]
    assert f"{mib(ternary)} in the format tq2_0" in run.said[0]


def test_weights_beyond_the_budget_stay_mapped(programs, recorded):
    run = programs.compare(recorded, INNERTILE_GGML_BUDGET="400k")
    weights = multiplied_weights(recorded)
    assert 300 * 1024 < sum(weights[name].n_bytes for name in run.served) <= 400 * 1024
    assert "beyond the budget of 0.4 MiB" in run.said[0]
    assert "CPU_Mapped model buffer" in run.stderr
    assert run.divergence < 0.01


def beside(buffer_type):
    return {"LD_PRELOAD": MOCK_BUFFER_TYPE, "MOCK_BUFFER_TYPE": buffer_type}


def copied_mib(run, buffer_type):
    sizes = re.findall(rf" {buffer_type} model buffer size = +(\S+) MiB", run.stderr)
    return float(sizes[-1]) if sizes else 0


def test_ggml_does_not_repack_weights_beyond_the_budget(programs, recorded):
    plain = programs.compare(recorded, plugin=False, **beside("CPU_REPACK"))
    assert copied_mib(plain, "CPU_REPACK") > 0.4
    run = programs.compare(recorded, INNERTILE_GGML_BUDGET="400k", **beside("CPU_REPACK"))
    assert copied_mib(run, "CPU_REPACK") == 0
    assert 0.3 < copied_mib(run, "CPU_INNERTILE") <= 0.4
    assert run.divergence < 0.01


def test_weights_that_amx_accepts_are_left_to_it(programs, recorded):
    weights = multiplied_weights(recorded)
    for_amx = {name for name, tensor in weights.items() if tensor.tensor_type.name == "Q4_K"}
    run = programs.compare(recorded, **beside("AMX"))
    assert run.served == set(weights) - for_amx != set()
    assert f"{mib(weights[name] for name in for_amx)} for ggml's AMX kernels" in run.said[0]
    assert run.divergence < 0.01

    tight = programs.compare(recorded, INNERTILE_GGML_BUDGET="400k", **beside("AMX"))
    assert 0 < copied_mib(tight, "AMX") <= 0.4 - copied_mib(tight, "CPU_INNERTILE")
    taking_nothing = programs.compare(recorded, INNERTILE_GGML_BUDGET="0", **beside("AMX"))
    assert copied_mib(taking_nothing, "AMX") == copied_mib(run, "AMX") > 0.4


def test_two_models_at_once_share_the_budget(programs, model):
    first, second = model("Q8_0"), model("MXFP4_MOE")
    arguments = ["-m", first, "-md", second, "-p", "Hello", "-n", 16, "-c", 256, "-v"]
    run = programs.run("llama-speculative", *arguments, INNERTILE_GGML_BUDGET="2M")
    took = [float(re.match(r"took (\S+) MiB", line)[1]) for line in run.said]
    assert len(took) == 2
    assert 1.7 <= sum(took) <= 2.1
    assert "beyond the budget" not in run.said[0]
    assert "beyond the budget" in run.said[1]
    assert run.served > set(multiplied_weights(first))


def test_taking_nothing_is_a_warning(programs, recorded):
    run = programs.compare(recorded, "--log-prefix", INNERTILE_GGML_BUDGET="0")
    assert len(re.findall(r"W innertile: took none .* beyond the budget", run.stderr)) == 1
    assert run.served == set()
    assert run.divergence < 1e-4


def test_a_budget_that_is_no_size_is_named(programs, recorded):
    run = programs.compare(recorded, INNERTILE_GGML_BUDGET="lots")
    assert "ignoring INNERTILE_GGML_BUDGET=lots" in run.said[0]
    assert run.served == set(multiplied_weights(recorded))


def test_it_steps_aside_for_an_unknown_target(programs, recorded):
    run = programs.compare(recorded, INNERTILE_TARGET="z80")
    (line,) = run.said
    assert line.startswith("stepping aside: INNERTILE_TARGET=z80 is unknown")
    assert run.divergence < 1e-4


@pytest.mark.parametrize("version", ["0.9.4", "0.99.0"])
def test_an_untested_release(programs, recorded, stock, tmp_path, version):
    base = relabelled(stock / "lib/libggml-base.so.0", b"0.12.0", version.encode(), tmp_path)
    settings = {"LD_PRELOAD": base, "LD_LIBRARY_PATH": stock / "lib"}
    run = programs.compare(recorded, **settings)
    (line,) = run.said
    assert line.startswith(f"stepping aside: ggml {version} is not among the tested releases")
    assert "INNERTILE_GGML_FORCE=1" in line
    assert run.served == set()
    assert run.divergence < 1e-4

    forced = programs.compare(recorded, INNERTILE_GGML_FORCE=1, **settings)
    assert forced.served == set(multiplied_weights(recorded))
    assert forced.divergence < 0.01


def test_an_embedder_that_loads_it_too_late_is_told(ggml_folder):
    done = run_script(ggml_folder, "ggml.extra_buffer_types(); print(ggml.load_plugin())")
    assert done.stdout == "False\n"
    assert "must be loaded before the first model" in done.stderr


def test_preloading_leaves_other_programs_alone():
    settings = os.environ | {"LD_PRELOAD": str(PLUGIN)}
    done = subprocess.run(["sh", "-c", "echo hello"], env=settings, capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"hello\n", b"")


def test_it_exports_its_ways_in_alone_and_needs_no_ggml():
    def output(*command):
        return subprocess.run([*command, PLUGIN], capture_output=True, text=True, check=True).stdout

    exported = output("llvm-nm-22", "--dynamic", "--defined-only", "--just-symbol-name").split()
    assert exported == ["ggml_backend_init", "ggml_backend_score", "llama_backend_init"]
    dynamic = output("llvm-readelf-22", "--dynamic")
    assert not re.search(r"NEEDED.*ggml", dynamic)
    assert re.search(r"RUNPATH.*\[\$ORIGIN[\]:]", dynamic)

"""The plug-in serves a ggml that it has never seen, or steps aside and says why."""

import os
import re
import subprocess

import pytest
from ggml_api import run_script
from ggml_models import multiplied_weights
from ggml_paths import PLUGIN, install
from ggml_programs import MOST_DIVERGENCE, relabelled, slow

# `served(way, factor)` runs a product and says whether Innertile did it.
HELPERS = """
def served(way="in place", factor=1, alter=lambda node: None):
    w, x = Weights.random(Type.Q4_0, 300, 256), normal(40, 256)
    with Graph(ggml, way) as graph:
        y = graph.op("mul_mat", graph.weight(w), graph.input(x))
        alter(y)
        assert_close(graph.run(y)[0], factor * x @ w.values.T)
    return bool(ggml.new_chunks())

def attended():
    with Graph(ggml, "in place") as graph:
        q, kv = graph.input(normal(2, 3, 32)), graph.input(normal(2, 9, 32).astype(np.float16))
        graph.run(graph.op("flash_attn_ext", q, kv, kv, None, 1.0, 0.0, 0.0))
    return bool(ggml.new_chunks())
"""


def outcome(folder, script, **settings):
    """What a script prints, and what the plug-in says."""
    done = run_script(folder, HELPERS + script, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout.split(), re.findall("innertile: (.*)", done.stderr)


@pytest.fixture(scope="session")
def altered():
    return install("ggml-altered") / "lib"


def test_a_ggml_in_which_everything_has_moved(altered):
    script = (
        'print(ggml.load_plugin(), served("packed"), served(), attended(), served("reference"))'
    )
    printed, (line,) = outcome(altered, script)
    assert printed == ["True", "True", "True", "True", "False"]
    assert line.startswith("serving attention and weights")


@pytest.mark.parametrize("way", ["packed", "in place"])
def test_a_node_with_a_new_parameter_stays_with_ggml(altered, way):
    script = f"ggml.load_plugin(); print(served({way!r}, 2, ggml.altered_double), served({way!r}))"
    printed, said = outcome(altered, script)
    assert printed == ["False", "True"]
    assert said[1:] == [
        "leaving to ggml each MUL_MAT that has a source or parameter which is new to the plug-in"
    ]


@pytest.mark.parametrize(
    ("change", "factor", "reason"),
    [
        ("parameter", 2, "this ggml's MUL_MAT has a source or parameter which is new"),
        ("product", 2, "this ggml's MUL_MAT gives other results"),
        ("hook", 1, "the plug-in cannot find the hook that computes a node"),
    ],
)
def test_it_steps_aside_when_a_check_fails(altered, change, factor, reason):
    script = f"print(ggml.load_plugin(), served(factor={factor}), *ggml.extra_buffer_types())"
    printed, (line,) = outcome(altered, script, GGML_ALTERED=change)
    assert printed == ["False", "False", "CPU_REPACK"]
    assert line.startswith("stepping aside: " + reason)


def test_it_leaves_attention_alone_if_its_meaning_has_changed(altered):
    script = "print(ggml.load_plugin(), served(), attended())"
    printed, said = outcome(altered, script, GGML_ALTERED="attention")
    assert printed == ["True", "True", "False"]
    assert (
        said[0] == "leaving FLASH_ATTN_EXT to ggml: this ggml's FLASH_ATTN_EXT gives other results"
    )
    assert said[1].endswith("left to ggml: attention")


def test_it_leaves_a_row_step_alone_if_its_meaning_has_changed(altered):
    script = """
ggml.load_plugin()
with Graph(ggml) as graph:
    x = normal(3, 8)
    (y,) = graph.run(graph.op("scale", graph.input(x), 3.0))
print(np.allclose(y, 6 * x.ravel()), ggml.new_chunks(with_rows=True))
"""
    printed, said = outcome(altered, script, GGML_ALTERED="scale")
    assert printed == ["True", "[]"]
    assert said[0] == "leaving SCALE to ggml: this ggml's SCALE gives other results"


def test_it_serves_single_nodes_if_backends_have_changed(altered):
    printed, said = outcome(altered, "print(ggml.load_plugin(), served())", GGML_ALTERED="backend")
    assert printed == ["True", "True"]
    assert said[0] == (
        "serving single nodes, and no whole graphs: "
        "the plug-in cannot find a backend's threads in this ggml"
    )


def test_it_multiplies_in_place_if_buffers_have_changed(altered):
    printed, (line,) = outcome(
        altered, "print(ggml.load_plugin(), served())", GGML_ALTERED="buffer"
    )
    assert printed == ["True", "True"]
    assert "in place since the plug-in cannot find a buffer's function to write" in line


@slow
def test_it_needs_no_private_symbol():
    script = "print(ggml.load_plugin(), served(), attended(), *ggml.extra_buffer_types())"
    printed, (line,) = outcome(install("ggml-hidden") / "lib", script)
    assert printed == ["True", "True", "True", "CPU_INNERTILE", "CPU_REPACK"]
    assert line.startswith("serving attention and weights")


def test_loaded_after_the_first_model_it_multiplies_in_place(ggml_folder):
    printed, _ = outcome(
        ggml_folder, "ggml.extra_buffer_types(); print(ggml.load_plugin(), served())"
    )
    assert printed == ["True", "True"]


def test_preloading_reaches_a_ggml_that_python_has_opened(ggml_folder):
    # ctypes would look the function up in ggml itself, as no program that is linked does.
    script = """
import ctypes
ask = ctypes.CDLL(None).ggml_backend_reg_get_proc_address
ask.argtypes = [ctypes.c_void_p, ctypes.c_char_p]
print(served())
ask(ggml.backend_dev_backend_reg(ggml.cpu), b"ggml_backend_set_n_threads")
print(served())
"""
    printed, _ = outcome(ggml_folder, script, LD_PRELOAD=str(PLUGIN))
    assert printed == ["False", "True"]


@pytest.mark.parametrize("settings", [{}, {"KMP_INIT_AT_FORK": "FALSE"}], ids=str)
def test_a_child_that_is_forked_after_loading_can_use_openmp(stock, settings):
    script = """
import os
ggml.load_plugin()
if os.fork() == 0:
    print(served(), flush=True)
    os._exit(0)
os.wait()
"""
    assert outcome(stock / "lib", script, **settings)[0] == ["True"]


def test_one_thread_leads_each_node_whatever_scikit_learn_has_set(altered):
    script = """
ggml.load_plugin()
with Graph(ggml, "single nodes") as graph:
    w, x = graph.weight(Weights.random(Type.Q4_0, 300, 256)), graph.input(normal(40, 256))
    graph.run(graph.op("mul_mat", w, x))
print(len({chunk["args"]["call"] for chunk in ggml.new_chunks()}))
"""
    assert outcome(altered, script, KMP_INIT_AT_FORK="FALSE")[0] == ["1"]


def test_it_steps_aside_if_a_lone_thread_cannot_show_its_index(altered, stock):
    settings = {"KMP_INIT_AT_FORK": "FALSE", "LD_PRELOAD": str(stock / "lib/libomp.so")}
    printed, said = outcome(altered, "print(ggml.load_plugin(), served())", **settings)
    assert printed == ["False", "False"]
    assert said[0].startswith("stepping aside: the plug-in cannot find a thread's index")


def test_openmp_held_to_one_thread(stock):
    script = "print(ggml.load_plugin(), served())"
    assert outcome(stock / "lib", script, OMP_THREAD_LIMIT="1")[0] == ["True", "True"]


def test_turned_off_it_loads_and_does_nothing(stock):
    script = "print(ggml.load_plugin(), served(), *ggml.extra_buffer_types())"
    assert outcome(stock / "lib", script, INNERTILE_GGML="0") == (
        ["True", "False", "CPU_REPACK"],
        [],
    )


@pytest.mark.parametrize("version", ["1.0.0", "9.99.0"])
def test_the_version_string_does_not_matter(programs, recorded, stock, tmp_path, version):
    run = programs.compare(recorded, **relabelled(stock, tmp_path, "0.12.0", version))
    assert run.served == set(multiplied_weights(recorded))
    assert run.divergence < MOST_DIVERGENCE


def test_it_steps_aside_for_an_unknown_target(programs, recorded):
    run = programs.compare(recorded, INNERTILE_TARGET="z80")
    (line,) = run.said
    assert line.startswith("stepping aside: INNERTILE_TARGET=z80 is unknown")
    assert programs.compared.read_bytes() == programs.recorded.read_bytes()


def test_preloading_leaves_other_programs_alone():
    settings = os.environ | {"LD_PRELOAD": str(PLUGIN)}
    done = subprocess.run(["sh", "-c", "echo hello"], env=settings, capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"hello\n", b"")


def test_it_exports_its_ways_in_alone_and_needs_no_ggml():
    def output(*command):
        return subprocess.run([*command, PLUGIN], capture_output=True, text=True, check=True).stdout

    exported = output("llvm-nm-22", "--dynamic", "--defined-only", "--just-symbol-name").split()
    assert exported == [
        "ggml_backend_init",
        "ggml_backend_reg_get_proc_address",
        "ggml_backend_score",
        "llama_backend_init",
    ]
    dynamic = output("llvm-readelf-22", "--dynamic")
    assert not re.search(r"NEEDED.*ggml", dynamic)
    assert re.search(r"RUNPATH.*\[\$ORIGIN[\]:]", dynamic)

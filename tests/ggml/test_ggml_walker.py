"""Whole graphs: whose threads compute them, and what the program has asked of those."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from ggml_api import InitParams, run_script
from ggml_graphs import Graph, Type, Weights, assert_close, normal

CPUS = sorted(os.sched_getaffinity(0))
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="the process has only one CPU")


class Layers:
    """Products, with a node that is served or one that is left to ggml after each."""

    def __init__(self, graph, between="tanh", rows=64, count=6):
        self.graph, self.x = graph, normal(rows, 256) / 16
        self.w = Weights.random(Type.F32, 256, 256)
        self.w.bytes.view(np.float32)[:] /= 16
        self.source = self.y = graph.input(self.x)
        self.function, self.count, weight = getattr(np, between), count, graph.weight(self.w)
        for _ in range(count):
            self.y = graph.op(between, graph.op("mul_mat", weight, self.y))
        self.nodes = graph.build(self.y)

    def compute(self):
        return self.graph.ggml.backend_graph_compute(self.graph.backend, self.nodes)

    def check(self):
        assert self.compute() == 0
        expected = self.x
        for _ in range(self.count):
            expected = self.function(expected @ self.w.values.T)
        assert_close(self.graph.read(self.y), expected, 1e-9)


@pytest.mark.parametrize("between", ["tanh", "sin"])
@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_graph_is_right_again_with_new_inputs(ggml, between, threads):
    with Graph(ggml, threads=threads) as graph:
        layers = Layers(graph, between)
        for _ in range(3):
            layers.check()
            layers.x = normal(*layers.x.shape)
            graph.write(layers.source, layers.x)
    assert len({chunk["tid"] for chunk in ggml.new_chunks()}) <= 3 * min(threads, len(CPUS))


def test_a_plan_is_not_reused_for_another_graph_in_the_same_memory(ggml):
    x = normal(5, 40)
    with Graph(ggml) as graph:
        source = graph.input(x)
        graph.build()
        memory = ctypes.create_string_buffer(1 << 18)
        for name, factor in (("scale", 2.0), ("scale", 3.0), ("rms_norm", 3.0)):
            context = ggml.init(InitParams(len(memory), ctypes.addressof(memory), False))
            node, nodes = getattr(ggml, name)(context, source, factor), ggml.new_graph(context)
            ggml.build_forward_expand(nodes, node)
            assert ggml.backend_graph_compute(graph.backend, nodes) == 0
            found = np.ctypeslib.as_array(
                ctypes.cast(ggml.get_data(node), ctypes.POINTER(ctypes.c_float)), x.shape
            )
            rms = np.sqrt(np.square(x).mean(-1, keepdims=True) + factor)
            np.testing.assert_allclose(found, x * factor if name == "scale" else x / rms, 1e-5)
            ggml.free(context)


@pytest.mark.parametrize("between", ["tanh", "sin"])
def test_a_callback_that_says_stop_only_once_stops_the_graph(ggml, between):
    callback_type = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)
    signature = (None, ctypes.c_void_p, callback_type, ctypes.c_void_p)
    set_callback = ggml.cpu_function("ggml_backend_set_abort_callback", *signature)
    with Graph(ggml) as graph:
        layers, asked = Layers(graph, between), []
        callback = callback_type(lambda data: asked.append(data) or len(asked) == 3)
        set_callback(graph.backend, callback, 42)
        assert layers.compute() == 1
        assert asked == [42] * 3
        assert len({chunk["args"]["call"] for chunk in ggml.new_chunks()}) <= 2
        layers.check()
        assert len(asked) >= 3 + 2 * layers.count


def test_graphs_of_several_backends_run_at_once(ggml):
    with Graph(ggml) as first, Graph(ggml) as second, Graph(ggml) as third:
        every = [Layers(first), Layers(second), Layers(third, "sin")]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda layers: [layers.check() for _ in range(10)], every))


def cpus_of(thread):
    status = Path(f"/proc/self/task/{thread}/status").read_text()
    return status.split("Cpus_allowed_list:")[1].split()[0]


@needs_two_cpus
def test_a_pools_mask_holds_for_every_thread_that_computes(ggml_folder):
    if ggml_folder.parent.name == "ggml-0.3.16":
        pytest.skip("with OpenMP, this ggml ignores a pool's mask")
    script = f"""
import ctypes
from test_ggml_walker import Layers, cpus_of
ggml.load_plugin()
pointer = ctypes.c_void_p
params = ctypes.create_string_buffer(4096)
ggml.threadpool_params_init(params, 2)
params[{CPUS[-1]}] = 1  # the mask comes first
pool = ggml.cpu_function("ggml_threadpool_new", pointer, pointer)(params)
with Graph(ggml) as graph:
    layers = Layers(graph, rows=512, count=20)
    attach = ggml.cpu_function("ggml_backend_cpu_set_threadpool", None, pointer, pointer)
    attach(graph.backend, pool)
    ggml.new_chunks()
    layers.check()
    print(*{{cpus_of(chunk["tid"]) for chunk in ggml.new_chunks(with_rows=True)}})
"""
    done = run_script(ggml_folder, script, OMP_WAIT_POLICY="passive")
    assert done.stdout.split() == [str(CPUS[-1])], done.stderr


@needs_two_cpus
def test_a_custom_operation_gets_its_threads_though_the_caller_has_been_pinned(ggml_folder):
    script = f"""
import ctypes, os
ggml.load_plugin()
seen = []
signature = (None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_void_p)
function = ctypes.CFUNCTYPE(*signature)(lambda *arguments: seen.append(arguments[2:4]))
for cpus in ({CPUS}, {CPUS[:1]}):
    os.sched_setaffinity(0, cpus)
    with Graph(ggml) as graph:
        product = graph.op("mul_mat", graph.input(normal(512, 512)), graph.input(normal(512, 512)))
        graph.run(product, graph.op("map_custom1", graph.input(normal(1)), function, 2, None))
print(sorted(seen))
"""
    done = run_script(ggml_folder, script, OMP_WAIT_POLICY="passive")
    assert done.stdout == "[(0, 2), (0, 2), (1, 2), (1, 2)]\n", done.stderr


def test_threads_beyond_the_cpus_are_dropped_with_one_line(stock):
    script = """
import os
from test_ggml_walker import Layers
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
ggml.load_plugin()
for between in ("tanh", "sin"):
    with Graph(ggml, threads=5) as graph:
        Layers(graph, between).check()
print(len({chunk["tid"] for chunk in ggml.new_chunks(with_rows=True)}))
"""
    done = run_script(stock / "lib", script)
    assert done.stdout == "1\n", done.stderr
    assert done.stderr.count("innertile: using 1 of 5 threads") == 1

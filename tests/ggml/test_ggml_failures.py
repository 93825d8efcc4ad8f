"""Running out of memory, and a graph that is cancelled."""

import ctypes

import pytest
from ggml_api import run_script
from ggml_graphs import Graph, Type, Weights, assert_close, normal

# Every large allocation then needs new addresses.
NO_SPARE_HEAP = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "65536"}
LIMITING = """
import contextlib, resource

@contextlib.contextmanager
def spare_addresses(count):
    used = resource.getpagesize() * int(pathlib.Path("/proc/self/statm").read_text().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, (used + count, resource.RLIM_INFINITY))
    yield
    resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)

assert ggml.load_plugin()
"""


@pytest.mark.parametrize("way", ["packed", "in place"])
def test_without_memory_for_scratch_ggml_computes_the_node(stock, way):
    script = f"""
w, x = Weights.random(Type.Q4_0, 16, 4096), normal(2048, 4096)
with Graph(ggml, {way!r}) as graph:
    rows = graph.input(x)
    # ggml starts its threads and allocates its own work buffer.
    ggml.set_use_ref(graph.backend, True)
    graph.run(graph.op("mul_mat", graph.weight(w), rows))
    ggml.set_use_ref(graph.backend, False)
    y = graph.op("mul_mat", graph.weight(w), rows)
    nodes = graph.build(y)
    ggml.new_chunks()
    with spare_addresses(2 << 20):
        assert ggml.backend_graph_compute(graph.backend, nodes) == 0
    assert_close(graph.read(y), x @ w.values.T)
    assert not ggml.new_chunks()
    assert_close(graph.run(y)[0], x @ w.values.T)
    assert ggml.new_chunks()
"""
    done = run_script(stock / "lib", LIMITING + script, **NO_SPARE_HEAP)
    assert done.returncode == 0, done.stderr
    assert "innertile: a MUL_MAT falls back on ggml: out of memory\n" in done.stderr


def test_weights_that_are_read_into_memory_take_no_more_addresses_than_in_ggml(stock):
    script = """
home = ggml.extra_buffer_types()["CPU_INNERTILE"]
with spare_addresses(64 << 20):
    print(*(bool(ggml.backend_buft_alloc_buffer(home, size)) for size in (1 << 30, 60 << 20)))
"""
    done = run_script(stock / "lib", LIMITING + script, **NO_SPARE_HEAP)
    assert done.stdout == "False True\n", done.stderr
    assert "60.0 MiB of the weights stay in place" in done.stderr


def test_a_graph_that_is_cancelled_between_products_that_share_activations(ggml):
    weights = [Weights.random(Type.Q4_0, 640, 256) for _ in range(3)]
    callback_type = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)
    signature = (None, ctypes.c_void_p, callback_type, ctypes.c_void_p)
    set_callback = ggml.cpu_function("ggml_backend_set_abort_callback", *signature)
    with Graph(ggml, threads=3) as graph:
        source = graph.input(normal(30, 256))
        x = graph.op("mul", source, source)
        products = [graph.op("mul_mat", graph.weight(w), x) for w in weights]
        cancel = callback_type(lambda _: bool(ggml.new_chunks()))
        set_callback(graph.backend, cancel, None)
        assert ggml.backend_graph_compute(graph.backend, graph.build(*products)) != 0

        set_callback(graph.backend, callback_type(), None)
        graph.write(source, values := normal(30, 256))
        for y, w in zip(graph.run(*products[1:]), weights[1:], strict=True):
            assert_close(y, values**2 @ w.values.T)

"""Graphs of NumPy arrays. Shapes and strides are in NumPy's order, the reverse of ggml's."""

from dataclasses import dataclass

import gguf
import numpy as np
from ggml_api import InitParams, LackedError, run_in_worker
from gguf import GGMLQuantizationType as Type
from llama_random_models import SCALES_AT

PLAIN_TYPES = {np.float32: Type.F32, np.float16: Type.F16, np.int32: Type.I32, np.int64: Type.I64}

FORMATS = [*SCALES_AT, Type.F32, Type.F16, Type.BF16]

SEED = 5
rng = np.random.default_rng(SEED)


def run_seeded(test, arguments):
    """A test gets the same data whichever ran before it."""
    rng.bit_generator.state = np.random.default_rng(SEED).bit_generator.state
    run_in_worker(test, arguments)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


@dataclass
class Weights:
    type: Type
    bytes: np.ndarray  # [..., N, bytes of a row]

    @classmethod
    def random(cls, kind, *shape):
        if kind not in SCALES_AT:
            return cls(kind, gguf.quantize(normal(*shape), kind).view(np.uint8))
        values, size = gguf.GGML_QUANT_SIZES[kind]
        # ggml's own Q8_0 kernels cannot take -128, which its quantizer never writes.
        blocks = rng.integers(-127, 128, (np.prod(shape) // values, size), np.int8).view(np.uint8)
        for at in SCALES_AT[kind]:
            # Both signs: weights with a common mean would all add the same error of rounding.
            signs = rng.choice([-1, 1], (len(blocks), 1))
            scales = (signs * rng.uniform(0.01, 0.02, signs.shape)).astype(np.float16)
            blocks[:, at : at + 2] = scales.view(np.uint8)
        if kind == Type.MXFP4:
            blocks[:, 0] = rng.integers(122, 125, len(blocks))
        return cls(kind, blocks.reshape(*shape[:-1], -1))

    @property
    def shape(self):
        return gguf.quant_shape_from_byte_shape(self.bytes.shape, self.type)

    @property
    def values(self):
        return gguf.dequantize(np.ascontiguousarray(self.bytes), self.type).astype(np.float64)


def innermost_first(shape):
    return [*reversed(shape), 1, 1, 1][:4]


class Graph:
    """Its weights are "packed" in the plug-in's buffer, or lie "in place" in ggml's. With "single
    nodes" they are packed, and the plug-in does not get the graph whole. A "reference" graph asks
    for ggml's own kernels."""

    def __init__(self, ggml, way="packed", threads=2):
        if way == "reference" and ggml.set_use_ref is None:
            raise LackedError("way to ask for its reference kernels")
        self.ggml = ggml
        self.backend = ggml.backend_dev_init(ggml.cpu, None)
        set_threads = ggml.set_threads_unseen if way == "single nodes" else ggml.set_threads
        set_threads(self.backend, threads)
        if way == "reference":
            ggml.set_use_ref(self.backend, True)
        self.context, self._weights = (ggml.init(InitParams(1 << 20, None, True)) for _ in range(2))
        self._plain = ggml.backend_cpu_buffer_type()
        self._home = self._plain
        if way in ("packed", "single nodes"):
            self._home = ggml.extra_buffer_types()["CPU_INNERTILE"]
        self._unwritten = []
        self.buffers = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for buffer in self.buffers:
            self.ggml.backend_buffer_free(buffer)
        self.ggml.free(self.context)
        self.ggml.free(self._weights)
        self.ggml.backend_free(self.backend)

    def _tensor(self, context, kind, shape, data):
        if self.ggml.type_name(kind).decode().upper() != kind.name:
            raise LackedError(kind.name)
        tensor = self.ggml.new_tensor_4d(context, kind, *innermost_first(shape))
        self._unwritten.append((tensor, data))
        return tensor

    def weight(self, weights, name="w"):
        tensor = self._tensor(self._weights, weights.type, weights.shape, weights.bytes)
        return self.ggml.set_name(tensor, name.encode())

    def input(self, array):
        return self._tensor(self.context, PLAIN_TYPES[array.dtype.type], array.shape, array)

    def view(self, tensor, base, part, kind=None):
        """The view of `tensor` that `part` is of its array `base`."""
        shape = part.shape if kind is None else gguf.quant_shape_from_byte_shape(part.shape, kind)
        strides = [*reversed(part.strides[:-1]), *[part.strides[0] * len(part)] * 2][:3]
        offset = part.ctypes.data - base.ctypes.data
        return self.op("view_4d", tensor, *innermost_first(shape), *strides, offset)

    def op(self, name, *arguments):
        return getattr(self.ggml, name)(self.context, *arguments)

    def build(self, *outputs):
        graph = self.op("new_graph")
        for output in outputs:
            self.ggml.build_forward_expand(graph, output)
        for context, home in ((self._weights, self._home), (self.context, self._plain)):
            if buffer := self.ggml.backend_alloc_ctx_tensors_from_buft(context, home):
                self.buffers.append(buffer)
                if context == self.context:
                    self.ggml.backend_buffer_clear(buffer, 0xFF)  # NaN wherever nothing is written
        while self._unwritten:
            self.write(*self._unwritten.pop())
        return graph

    def write(self, tensor, array, offset=0):
        array = np.ascontiguousarray(array)
        self.ggml.backend_tensor_set(tensor, array.ctypes.data, offset, array.nbytes)

    def read(self, tensor, dtype=np.float32, offset=0, size=None):
        data = np.empty(size or self.ggml.nbytes(tensor), np.uint8)
        self.ggml.backend_tensor_get(tensor, data.ctypes.data, offset, data.size)
        return data.view(dtype)

    def run(self, *outputs):
        assert self.ggml.backend_graph_compute(self.backend, self.build(*outputs)) == 0
        return [self.read(output) for output in outputs]


class ModelGraph(Graph):
    """Its nodes reuse each other's memory, as a model's do. Only such a graph shows that nobody
    else reads a node. Its inputs outlast it, as a model's weights and caches do."""

    def __init__(self, ggml, threads=2):
        super().__init__(ggml, "in place", threads)
        self._allocator = ggml.gallocr_new(self._plain)

    def __exit__(self, *_):
        self.ggml.gallocr_free(self._allocator)
        super().__exit__()

    def input(self, array):
        return self._tensor(self._weights, PLAIN_TYPES[array.dtype.type], array.shape, array)

    def build(self, *outputs, effects=()):
        """`effects` are nodes that are computed first, in their order, and not read."""
        graph = self.op("new_graph")
        for output in outputs:
            self.ggml.set_output(output)
        for node in (*effects, *outputs):
            self.ggml.build_forward_expand(graph, node)
        if buffer := self.ggml.backend_alloc_ctx_tensors_from_buft(self._weights, self._plain):
            self.buffers.append(buffer)
        assert self.ggml.gallocr_alloc_graph(self._allocator, graph)
        while self._unwritten:
            self.write(*self._unwritten.pop())
        return graph

    def compute(self, graph, cuts=()):
        """Computes it in parts, as for another device, and gives how many calls Innertile got."""
        ends = [*cuts, self.ggml.graph_n_nodes(graph)]
        self.ggml.new_chunks()
        for first, end in zip([0, *ends], ends, strict=False):
            context = self.ggml.init(InitParams(1 << 18, None, True))
            part = self.ggml.new_graph(context)
            for index in range(first, end):
                self.ggml.graph_add_node(part, self.ggml.graph_node(graph, index))
            assert self.ggml.backend_graph_compute(self.backend, part) == 0
            self.ggml.free(context)
        return len({chunk["args"]["call"] for chunk in self.ggml.new_chunks(with_rows=True)})


def assert_close(actual, expected, limit=2e-4):
    """In each row. Rounding activations to 8 bits leaves a relative squared error near 5e-5."""
    actual = actual.reshape(expected.shape)
    error = np.square(actual - expected).sum(-1)
    allowed = 3 * limit * np.square(expected).sum(-1) + limit * np.square(expected).sum(-1).mean()
    assert (error <= allowed).all(), f"{error.max()} against {allowed.min()}"


WAYS = ("packed", "in place", "single nodes")


def check(ggml, build, expected, served=("w",), threads=2, ways=WAYS):
    """Holds the graph to NumPy's values, and to ggml's. Gives the results of the first way."""
    results = []
    for way in (*ways, "reference") if ggml.set_use_ref else ways:
        with Graph(ggml, way, threads) as graph:
            results.append(graph.run(*build(graph)))
        names = {chunk["name"] for chunk in ggml.new_chunks()}
        assert names == set(() if way == "reference" else served), (way, names)
        for result, values, first in zip(results[-1], expected, results[0], strict=True):
            if way != "reference":
                assert_close(result, values)
            assert_close(first, result.reshape(values.shape), 5e-4)
    return results[0]

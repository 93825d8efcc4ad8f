"""ggml's public C interface through ctypes. Tensors and buffers are opaque here."""

import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

from ggml_paths import PLUGIN


class InitParams(ctypes.Structure):
    _fields_ = (("bytes", c_size_t), ("memory", c_void_p), ("no_alloc", c_bool))


# The result, then the arguments: pointer, int, int64, size_t, float, bool, string, void.
LETTERS = dict(
    zip(
        "pilzfbsvI",
        (c_void_p, c_int, c_int64, c_size_t, c_float, c_bool, c_char_p, None, InitParams),
        strict=True,
    )
)
SIGNATURES = {
    "type_name": "si",
    "row_size": "zil",
    "quantize_chunk": "zipplllp",
    "altered_double": "vp",
    "prec_set_acc": "bpi",
    "prec_set_src": "bpii",
    "flash_attn_ext": "ppppppfff",
    "flash_attn_ext_rows": "pppppppfff",
    "flash_attn_ext_add_sinks": "vpp",
    "flash_attn_ext_set_n_kv_max": "vpi",
    "init": "pI",
    "free": "vp",
    "new_tensor_4d": "ppillll",
    "set_name": "pps",
    "nbytes": "zp",
    "view_4d": "pppllllzzzz",
    "permute": "pppiiii",
    "mul_mat": "pppp",
    "mul_mat_set_hint": "vpi",
    "mul_mat_id": "ppppp",
    "get_rows": "pppp",
    "cpy": "pppp",
    "mul": "pppp",
    "rms_norm": "pppf",
    "scale_inplace": "pppf",
    "scale": "pppf",
    "scale_bias": "pppff",
    "clamp": "pppff",
    **dict.fromkeys(("norm", "l2_norm"), "pppf"),
    **dict.fromkeys(("add", "div", "sub", "swiglu_split", "geglu_split", "ssm_conv"), "pppp"),
    **dict.fromkeys(("relu", "gelu", "gelu_erf", "silu", "sigmoid", "tanh", "softplus"), "ppp"),
    **dict.fromkeys(("exp", "sqr", "sin", "cont", "transpose", "sum_rows"), "ppp"),
    **dict.fromkeys(("swiglu", "swiglu_swapped", "reglu", "geglu_erf"), "ppp"),
    "soft_max_ext": "ppppff",
    "rope_ext": "pppppiiiffffff",
    "rope_multi": "pppppipiiffffff",
    "concat": "ppppi",
    "set_rows": "ppppp",
    "argsort": "pppi",
    "reshape_4d": "pppllll",
    "gated_delta_net": "ppppppppl",
    "ssm_scan": "pppppppppl",
    "map_custom1": "ppppip",
    "nelements": "lp",
    "get_data": "pp",
    "set_input": "vp",
    "set_output": "vp",
    "gallocr_new": "pp",
    "gallocr_alloc_graph": "bpp",
    "gallocr_free": "vp",
    "graph_n_nodes": "ip",
    "graph_node": "ppi",
    "graph_add_node": "vpp",
    "threadpool_params_init": "vpi",
    "new_graph": "pp",
    "build_forward_expand": "vpp",
    "backend_load": "ps",
    "backend_dev_by_type": "pi",
    "backend_dev_backend_reg": "pp",
    "backend_dev_init": "pps",
    "backend_reg_get_proc_address": "pps",
    "backend_cpu_buffer_type": "p",
    "backend_buft_name": "sp",
    "backend_buft_alloc_buffer": "ppz",
    "backend_dev_supports_op": "bpp",
    "backend_alloc_ctx_tensors_from_buft": "ppp",
    "backend_buffer_clear": "vpi",
    "backend_buffer_free": "vp",
    "backend_tensor_set": "vppzz",
    "backend_tensor_get": "vppzz",
    "backend_tensor_memset": "vpizz",
    "backend_graph_compute": "ipp",
    "backend_graph_plan_create": "ppp",
    "backend_graph_plan_compute": "ipp",
    "backend_graph_plan_free": "vpp",
    "backend_free": "vp",
}


class LackedError(Exception):
    """An older ggml lacks what a test needs."""


class Ggml:
    def __init__(self, folder, trace=None):
        # RTLD_LOCAL, which is the harder case for the plug-in.
        self._library = ctypes.CDLL(str(folder / "libggml.so"))
        if self.backend_dev_by_type(0) is None:
            self.backend_load(bytes(folder / "libggml-cpu.so"))
        self.cpu = self.backend_dev_by_type(0)
        # A backend that only ever meets this one gives the plug-in single nodes.
        self.set_threads_unseen = self._thread_setter()
        self.set_use_ref = self.cpu_function("ggml_backend_cpu_set_use_ref", None, c_void_p, c_bool)
        self.release = folder.parent.name
        self._trace = trace
        self._traced_bytes = 0

    def __getattr__(self, name):
        result, *arguments = (LETTERS[letter] for letter in SIGNATURES[name])
        if not hasattr(self._library, "ggml_" + name):
            raise LackedError(f"ggml_{name}")
        function = getattr(self._library, "ggml_" + name)
        function.restype, function.argtypes = result, arguments
        return function

    def decoder(self, kind):
        name = f"dequantize_row_{kind.name.lower()}"
        if not hasattr(self._library, name):
            raise LackedError(kind.name)
        return ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_int64)((name, self._library))

    def cpu_function(self, name, *signature):
        """None if this ggml lacks it."""
        registry = self.backend_dev_backend_reg(self.cpu)
        address = self.backend_reg_get_proc_address(registry, name.encode())
        return address and ctypes.CFUNCTYPE(*signature)(address)

    def _thread_setter(self):
        return self.cpu_function("ggml_backend_set_n_threads", None, c_void_p, c_int)

    def set_threads(self, backend, threads):
        self._thread_setter()(backend, threads)

    def load_plugin(self):
        return self.backend_load(bytes(PLUGIN)) is not None

    def extra_buffer_types(self):
        signature = (ctypes.POINTER(c_void_p), c_void_p)
        types = self.cpu_function("ggml_backend_dev_get_extra_bufts", *signature)(self.cpu)
        found = {}
        while (each := types[len(found)]) is not None:
            found[self.backend_buft_name(each).decode()] = each
        return found

    def new_chunks(self, *, with_rows=False):
        """The chunks that Innertile has run since the last call. Row steps come only on request."""
        with self._trace.open("rb") as file:
            file.seek(self._traced_bytes)
            text = file.read()
        # The next event takes the place of the list's end, and begins with a comma.
        text = text.removesuffix(b"\n]\n")
        self._traced_bytes += len(text)
        events = json.loads(b"[" + text.lstrip(b"[,") + b"]")
        chunks = [event for event in events if event["ph"] == "X" and event["name"] != "self-check"]
        return [chunk for chunk in chunks if with_rows or chunk["cat"] != "rows"]


def run_script(folder, script, **settings):
    """In a process of its own, where `ggml` does not have the plug-in yet."""
    start = "import ggml_api, pathlib, sys\nfrom ggml_graphs import *\n"
    start += "ggml = ggml_api.Ggml(*map(pathlib.Path, sys.argv[1:]))\n"
    with tempfile.NamedTemporaryFile() as trace:
        return subprocess.run(
            [sys.executable, "-c", start + script, folder, trace.name],
            cwd=Path(__file__).parent,
            env=os.environ | {"GGML_NO_BACKTRACE": "1", "INNERTILE_TRACE": trace.name} | settings,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )


_worker = None


def start_worker(folder, trace):
    global _worker
    os.environ["INNERTILE_TRACE"] = str(trace)
    # Tests use more threads than there are cores.
    os.environ["OMP_WAIT_POLICY"] = "passive"
    _worker = Ggml(folder, trace)
    assert _worker.load_plugin()


def run_in_worker(test, arguments):
    _worker.new_chunks()
    test(ggml=_worker, **arguments)

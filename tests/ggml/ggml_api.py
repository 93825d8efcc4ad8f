"""ggml's public C interface through ctypes. Tensors and buffers are opaque here."""

import ctypes
import json
import os
import resource
import subprocess
import sys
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
    "version": "s",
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
    "new_graph": "pp",
    "build_forward_expand": "vpp",
    "backend_load": "ps",
    "backend_dev_by_type": "pi",
    "backend_dev_backend_reg": "pp",
    "backend_dev_init": "pps",
    "backend_reg_get_proc_address": "pps",
    "backend_cpu_buffer_type": "p",
    "backend_buft_name": "sp",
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


class Ggml:
    def __init__(self, folder, trace=None):
        # RTLD_LOCAL, which is the harder case for the plug-in.
        library = ctypes.CDLL(str(folder / "libggml.so"))
        for name, letters in SIGNATURES.items():
            function = getattr(library, "ggml_" + name)
            function.restype, *function.argtypes = (LETTERS[letter] for letter in letters)
            setattr(self, name, function)
        if self.backend_dev_by_type(0) is None:
            self.backend_load(bytes(folder / "libggml-cpu.so"))
        self.cpu = self.backend_dev_by_type(0)
        self.set_threads = self._cpu_function("ggml_backend_set_n_threads", None, c_void_p, c_int)
        self._trace = trace
        self._traced_bytes = 0

    def _cpu_function(self, name, *signature):
        registry = self.backend_dev_backend_reg(self.cpu)
        return ctypes.CFUNCTYPE(*signature)(
            self.backend_reg_get_proc_address(registry, name.encode())
        )

    def load_plugin(self):
        return self.backend_load(bytes(PLUGIN)) is not None

    def extra_buffer_types(self):
        signature = (ctypes.POINTER(c_void_p), c_void_p)
        types = self._cpu_function("ggml_backend_dev_get_extra_bufts", *signature)(self.cpu)
        found = {}
        while (each := types[len(found)]) is not None:
            found[self.backend_buft_name(each).decode()] = each
        return found

    def new_chunks(self):
        """The chunks that Innertile has run since the last call."""
        with self._trace.open("rb") as file:
            file.seek(self._traced_bytes)
            text = file.read()
        self._traced_bytes += len(text)
        return [json.loads(line[:-1]) for line in text.splitlines() if line.endswith(b",")]


def run_script(folder, script):
    """In a process of its own, where `ggml` does not have the plug-in yet."""
    start = "import ggml_api, pathlib, sys\nfrom ggml_graphs import *\n"
    start += "ggml = ggml_api.Ggml(pathlib.Path(sys.argv[1]))\n"
    return subprocess.run(
        [sys.executable, "-c", start + script, folder],
        cwd=Path(__file__).parent,
        env=os.environ | {"GGML_NO_BACKTRACE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
        capture_output=True,
        text=True,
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

"""llama.cpp's C interface through ctypes, for hosts that run in a process of their own."""

import ctypes


class Opaque(ctypes.Structure):
    """This is larger than any of the structs that llama.cpp passes by value."""

    _fields_ = (("words", ctypes.c_uint32 * 128),)


class Llama:
    def __init__(self, library):
        self._library = ctypes.CDLL(library)
        self._call("backend_init", None)

    def _call(self, name, result, *arguments):
        function = self._library[f"llama_{name}"]
        function.restype = result
        value = function(*arguments)
        if result is not ctypes.c_void_p:
            return value
        assert value is not None, f"llama_{name} failed"
        return ctypes.c_void_p(value)

    def load(self, path):
        settings = self._call("model_default_params", Opaque)
        return self._call("model_load_from_file", ctypes.c_void_p, path.encode(), settings)

    def decode_in_new_context(self, model, cells):
        settings = self._call("context_default_params", Opaque)
        settings.words[:3] = cells, 32, 32  # and the two sizes of a batch
        context = self._call("init_from_model", ctypes.c_void_p, model, settings)
        tokens = (ctypes.c_int32 * 3)(1, 2, 3)
        batch = self._call("batch_get_one", Opaque, tokens, 3)
        assert self._call("decode", ctypes.c_int, context, batch) == 0

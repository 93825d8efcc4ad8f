"""GGUF files: sound ones from the `gguf` package, and damaged ones field by field."""

import struct
from pathlib import Path

import gguf

U8, U32, STRING, ARRAY = 0, 4, 8, 9


def write_model(tensors, path="m.gguf", customize=None, **options):
    """A tensor is an array, or a pair of raw bytes and their ggml type."""
    writer = gguf.GGUFWriter(path, "llama", **options)
    if customize:
        customize(writer)
    for name, tensor in tensors.items():
        data, raw_type = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, data, raw_dtype=raw_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def string(text):
    return struct.pack("<Q", len(text)) + text


def key(name, value_type, value):
    return string(name) + struct.pack("<I", value_type) + value


def array(element_type, count):
    return struct.pack("<IQ", element_type, count)


def tensor(name=b"w", sizes=(32, 2), ggml_type=0, offset=0):
    return string(name) + struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, ggml_type, offset)


def write_raw(keys=(), tensors=(), version=3, counts=None, data=bytes(256)):
    counts = counts or (len(tensors), len(keys))
    header = b"GGUF" + struct.pack("<IQQ", version, *counts) + b"".join([*keys, *tensors])
    Path("m.gguf").write_bytes(header + bytes(-len(header) % 32) + data)

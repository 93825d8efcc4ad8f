"""Every form of a .npy file gives the same product, and a bad one gets its cause."""

import gzip
import io
import os
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from command import ONE_GB_AND_A_SECOND, assert_same, matmul, refused_matmul, save, small

A, B = small(2, 3), small(3, 4)


def written(write, *arguments):
    stream = io.BytesIO()
    write(stream, *arguments)
    return stream.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(text)) + text.encode() + data


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)], ids=str)
def test_versions(version):
    Path("x.npy").write_bytes(written(np.lib.format.write_array, A, version))
    assert_same(matmul("x.npy", B), A @ B)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2"])
def test_big_endian(dtype, order):
    result = matmul(A.astype(f">{dtype}", order=order), B.astype(f"<{dtype}"))
    np.testing.assert_array_equal(result, A @ B)


@pytest.mark.parametrize("descr", ["<V2", "|V2"])
def test_bfloat16_as_ml_dtypes_saves_it(descr):
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (2, 3), }}"
    Path("x.npy").write_bytes(with_header(header, (A.view("u4") >> 16).astype("u2").tobytes()))
    assert_same(matmul("x.npy", B), A @ B)


@pytest.mark.parametrize(
    "header",
    [
        "{'descr':'<f4','fortran_order':False,'shape':(2,3)}",
        '{"shape": (2, 3,), "fortran_order": False, "descr": "=f4"}\n',
        "{u'descr': u'f4', 'fortran_order': False, 'shape': (2L, 3L), }   \r\n",
    ],
)
def test_unaligned_headers_of_other_writers(header):
    Path("x.npy").write_bytes(with_header(header, A.tobytes() + b"trailing"))
    assert_same(matmul("x.npy", B), A @ B)


@pytest.mark.parametrize(
    "name", ["my file.npy", "12:30.npy", "été.npy", "m.gguf:w", "info", "\udcff"]
)
def test_file_names(name):
    Path("12").touch()
    Path(name).write_bytes(written(np.save, B))
    assert_same(matmul(A, name), A @ B)


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_two_arrays_from_one_pipe(name):
    a, b = small(300, 500), small(500, 200)
    assert_same(matmul(name, name, input=written(np.save, a) + written(np.save, b)), a @ b)


@pytest.mark.parametrize("descr", ["float32", "f", ">f", "=e", "d", "int8", "b", "<h", "f4"])
def test_types_spelled_as_numpy_dtype_takes_them(descr):
    a, b = A.astype(descr), B.astype(descr)
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (2, 3)}}"
    Path("spelled.npy").write_bytes(with_header(header, a.tobytes()))
    np.testing.assert_array_equal(np.load("spelled.npy"), A)
    np.testing.assert_array_equal(matmul("spelled.npy", b), A @ B)


def test_process_substitution():
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb"):
        with os.fdopen(writer, "wb") as stream:
            stream.write(written(np.save, B))
        assert_same(matmul(A, f"/dev/fd/{reader}", pass_fds=[reader]), A @ B)


@pytest.mark.parametrize("shapes", [((3,), (3,)), ((2, 3), (3,)), ((2, 2, 3), (3, 4))], ids=str)
def test_output_has_numpys_bytes(shapes):
    a, b = small(*shapes[0]), small(*shapes[1])
    matmul(a, b)
    assert Path("out.npy").read_bytes() == written(np.save, a @ b + 0)


BAD_FILES = {
    "empty": (b"", "it is empty"),
    "csv": (b"1,2,3\n4,5,6\n", "numpy.loadtxt"),
    "utf-16 csv": ("1,2,3\n".encode("utf-16"), "numpy.loadtxt"),
    "npz": (written(np.savez, A), ".npz"),
    "gzip": (gzip.compress(written(np.save, A)), "gunzip"),
    "pickle": (pickle.dumps(A), "pickle"),
    "safetensors": (struct.pack("<Q", 8) + b'{"a":{}}', "safetensors"),
    "lfs": (b"version https:", "git lfs pull"),
    "raw": (A.tobytes(), "not a .npy file"),
    "object": (written(np.save, A.astype(object)), "Python objects"),
    "long complex": (written(np.save, A.astype(np.clongdouble)), "the type '<c32'"),
    "string": (written(np.save, A.astype(str)), "strings"),
    "date": (written(np.save, np.zeros(3, "M8[s]")), "dates"),
    "record": (written(np.save, np.zeros(3, [("x", "f4")])), "records"),
    "long double": (written(np.save, A.astype(np.longdouble)), "'<f16'"),
    "version 4": (b"\x93NUMPY\x04\x00" + bytes(120), "version 4.0"),
    "huge header": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "over the limit of 1048576"),
    "no header": (b"\x93NUMPY\x01\x00" + bytes(120), "no dictionary"),
    "missing key": (with_header("{'descr': '<f4', 'shape': (2, 3)}"), "needs descr, fortran_order"),
    "extra key": (with_header("{'\x1b[2J': 1}"), r"unknown key '\x1b[2J'"),
    "nul in a key": (with_header("{'a\0b': 1}"), r"unknown key 'a\x00b'"),
    "open string": (with_header("{'descr"), "no end"),
    "rank": (with_shape((1,) * 65), "rank is over the limit of 64"),
    "negative": (with_shape((-2, -3)), "a size is not a number"),
    "past 64 bits": (with_shape((2**64, 3)), "a size is not a number"),
    "wraps to 0": (with_shape((2**32, 2**32)), "impossible"),
    "wraps beside 0": (with_shape((0, 2**62, 2**62)), "impossible"),
    "promises 12 TB": (with_shape((10**12, 3)), "needs 12000000000000 bytes, but 0 follow"),
}


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_files(kind, piped):
    contents, cause = BAD_FILES[kind]
    Path("bad.npy").write_bytes(contents)
    name = "/dev/stdin" if piped else "bad.npy"
    message = refused_matmul(name, B, input=contents, limits=ONE_GB_AND_A_SECOND)
    assert f"cannot read {name}: " in message
    assert cause in message


def test_cut_at_every_byte():
    whole = written(np.save, A)
    save("b.npy", B)
    for size in range(1, len(whole)):
        Path("cut.npy").write_bytes(whole[:size])
        assert "cut.npy: truncated" in refused_matmul("cut.npy", "b.npy")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone.npy", "gone.npy: No such file"),
        ("two\nlines", r"two\x0alines: No such file"),
        (".", ".: Is a directory"),
        ("/dev/zero", "/dev/zero: not a .npy file"),
    ],
)
def test_paths_that_hold_no_array(name, cause):
    assert cause in refused_matmul(name, B, limits=ONE_GB_AND_A_SECOND)

"""A file of another format is named for what it is, or as unknown."""

import bz2
import io
import lzma
import tarfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from command import refused_matmul, small

A = small(2, 3)


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def write_tar(stream):
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a-long-name-that-reads-as-text.npy"))


FILES = {
    "matlab": (written(lambda to: scipy.io.savemat(to, {"a": A})), "scipy.io.loadmat"),
    "matlab 7.3": (b"MATLAB 7.3 MAT-file".ljust(128) + bytes(384) + b"\x89HDF", "h5py"),
    "matlab 4": (written(lambda to: scipy.io.savemat(to, {"a": A}, format="4")), "unknown"),
    "matrix market": (written(lambda to: scipy.io.mmwrite(to, A)), "scipy.io.mmread"),
    "hdf5": (b"\x89HDF\r\n\x1a\n" + bytes(50), "HDF5"),
    "parquet": (b"PAR1\x15\x04", "Parquet"),
    "bzip2": (bz2.compress(b"a"), "bunzip2"),
    "xz": (lzma.compress(b"a"), "unxz"),
    "tar": (written(write_tar), "tar archive"),
    "web page": (b"<!DOCTYPE html>\n<title>404</title>", "download"),
    "text and then binary": (b"P5\n# a picture of 3 by 2\n3 2\n255\n" + bytes(6), "unknown"),
    "raw 0.1": (np.full(500, 0.1, "f4").tobytes(), "unknown"),
    "raw 0.7": (np.full(500, 0.7, "f4").tobytes(), "unknown"),
    "raw bytes like a pickle's first": (np.full(9, -128, "i1").tobytes(), "unknown"),
    "raw bytes like UTF-16's first": (np.arange(-257, 0, dtype="<i2").tobytes(), "unknown"),
    "csv that begins like a zip": (b"PK,value\n1,2\n", "it is text"),
    "csv from a spreadsheet": ("\ufeffgröße;wert\r\n1,5;2\r\n".encode(), "it is text"),
    "csv in Latin-1": ("größe;wert\n1;2\n".encode("latin-1"), "it is text"),
    "csv of one long row": (b"0.125," * 1000, "it is text"),
}


@pytest.mark.parametrize("kind", FILES)
def test_as_an_array_and_as_a_model(kind):
    contents, cause = FILES[kind]
    Path("given").write_bytes(contents)
    for argument, wanted in ("given", ".npy"), ("-:w", "GGUF"):
        message = refused_matmul(A, argument, input=contents)
        assert cause in message.partition(f"not a {wanted} file: ")[2]


def test_a_file_whose_name_looks_like_an_option():
    assert "write a file of that name as ./-b.npy" in refused_matmul(A, "-b.npy")

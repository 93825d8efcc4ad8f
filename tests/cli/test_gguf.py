"""The GGUF reader, through tensors that are not quantized."""

import os
import resource
import struct
from pathlib import Path

import gguf
import numpy as np
import pytest
from command import ONE_GB_AND_A_SECOND, assert_same, matmul, refused_matmul, save, small
from gguf_files import ARRAY, STRING, U8, U32, array, key, tensor, write_model, write_raw
from ml_dtypes import bfloat16

Type = gguf.GGMLQuantizationType
X, W = small(3, 37), small(21, 37)
# Its odd size puts padding before the next tensor.
FIRST = {"first": small(5)}


@pytest.mark.parametrize(
    "stored",
    [W, W.astype("f2"), (W.astype(bfloat16).view("u1"), Type.BF16)],
    ids=["f32", "f16", "bf16"],
)
def test_float_tensors(stored):
    write_model(FIRST | {"w": stored})
    assert_same(matmul(X, "m.gguf:w"), X @ W.T)


@pytest.mark.parametrize("dtype", ["f8", "i1", "i2"])
def test_other_plain_tensors(dtype):
    write_model({"w": W.astype(dtype)})
    np.testing.assert_array_equal(matmul(X.astype(dtype), "m.gguf:w"), X @ W.T)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("x_shape", "w_shape"),
    [
        ((8,), (5, 8)),
        ((3, 8), (8,)),
        ((2, 5, 256), (7, 256)),
        ((3, 8), (4, 5, 8)),
        ((4, 3, 8), (4, 5, 8)),
        ((3, 2, 8), (2, 1, 5, 8)),
        ((2, 1, 2, 8), (2, 3, 5, 8)),
    ],
    ids=str,
)
def test_vectors_and_batches(x_shape, w_shape, order):
    x, w = small(*x_shape).copy(order=order), small(*w_shape)
    write_model({"w": w})
    assert_same(matmul(x, "m.gguf:w"), x @ (w.mT if w.ndim > 1 else w))


def test_tensors_serve_as_other_inputs():
    write_model({"x": X, "w": W, "bias": small(21)})
    assert_same(matmul("m.gguf:x", "m.gguf:w", "--bias", "m.gguf:bias"), X @ W.T + small(21))


def test_version_2():
    write_raw(tensors=[tensor(sizes=W.shape[::-1])], version=2, data=W.tobytes())
    assert_same(matmul(X, "m.gguf:w"), X @ W.T)


@pytest.mark.parametrize("alignment", [8, 64, 4096])
def test_custom_alignment(alignment):
    write_model(FIRST | {"w": W}, customize=lambda writer: writer.add_custom_alignment(alignment))
    assert_same(matmul(X, "m.gguf:w"), X @ W.T)


def test_every_kind_of_metadata_is_passed_over():
    def customize(writer):
        for kind in gguf.GGUFValueType:
            value = {"STRING": "é", "ARRAY": [[1.5, 2.5], [3.5]]}.get(kind.name, 1)
            writer.add_key_value(f"one.{kind.name}", value, kind)
            writer.add_key_value(f"many.{kind.name}", [value] * 3, gguf.GGUFValueType.ARRAY, kind)
        writer.add_token_list([f"token {i}" for i in range(5000)])

    write_model({"w": W}, customize=customize)
    assert_same(matmul(X, "m.gguf:w"), X @ W.T)


@pytest.mark.parametrize(
    ("path", "name"), [("my modèle:7b.gguf", "w"), ("sha256-1f", 'dense:0 "é"'), ("m.GGUF", "a/b")]
)
def test_odd_paths_and_names(path, name):
    write_model({name: W}, path)
    assert_same(matmul(X, f"{path}:{name}"), X @ W.T)


def test_model_from_a_pipe():
    contents = Path(write_model({"w": W})).read_bytes()
    assert_same(matmul(X, "/dev/stdin:w", input=contents), X @ W.T)


def test_tensors_of_the_standard_input_in_any_place():
    bias = small(21)
    contents = Path(write_model({"x": X, "w": W, "-b": bias})).read_bytes()
    assert_same(matmul(X, "-:w", input=contents), X @ W.T)
    assert_same(matmul("-:x", W.T, input=contents), X @ W.T)
    assert_same(matmul("-:x", "--bias", "-:-b", "-:w", input=contents), X @ W.T + bias)
    assert "- has no tensor 'v'" in refused_matmul(X, "-:v", input=contents)
    assert "B" in refused_matmul(X, "-:w", "-:w", input=contents)


def write_parts(**options):
    write_model({f"w{i}": W + i for i in range(3)}, split_max_tensors=1, **options)
    return sorted(Path().glob("m-*.gguf"))


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_any_part_opens_a_split_model(small_first_shard):
    parts = write_parts(small_first_shard=small_first_shard)
    assert len(parts) == 3 + small_first_shard
    for part in parts:
        for i in range(3):
            assert_same(matmul(X, f"{part}:w{i}"), X @ (W + i).T)


def test_split_model_with_a_part_astray():
    first, second, third = write_parts()
    second.rename("renamed.gguf")
    assert f"{second}: No such file" in refused_matmul(X, f"{first}:w0")
    assert "must end in -00002-of-00003.gguf" in refused_matmul(X, "renamed.gguf:w1")
    third.rename(second)
    assert "it is not part 2 of 3" in refused_matmul(X, f"{first}:w0")


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("m.gguf:blk.1.fnn_up.weight", "the nearest of its 4 is 'blk.1.ffn_up.weight'"),
        ("m.gguf:blk.1.ffn_up", "'blk.1.ffn_up.weight'"),
        ("m.gguf:BLK.0.FFN_UP.WEIGHT", "'blk.0.ffn_up.weight'"),
        ("m.gguf:evil", r"'evil\x1b[2J\x0a\x00\xc2\x9b'"),
        ("m.gguf:", "m.gguf has no tensor ''"),
        ("m.gguf", "name a tensor, as in model.gguf:TENSOR"),
        ("gone.gguf:w", "cannot read gone.gguf: No such file"),
        ("a.npy:w", "a.npy: not a GGUF file: it is a .npy file"),
    ],
)
def test_tensor_that_is_not_there(argument, cause):
    names = ["output.weight", "blk.0.ffn_up.weight", "blk.1.ffn_up.weight", "evil\x1b[2J\n\0\x9b"]
    write_model(dict.fromkeys(names, W))
    assert cause in refused_matmul(X, argument)


def test_activations_that_do_not_fit():
    write_model({"w": W})
    assert "the tensor takes rows of 37 values" in refused_matmul(small(3, 21), "m.gguf:w")
    assert "drop --transpose-b" in refused_matmul(X, "m.gguf:w", "--transpose-b")
    assert "convert a.npy with .astype(numpy.float32)" in refused_matmul(X.astype("f8"), "m.gguf:w")


# The package's size for Q8_1 is older than ggml's, and no file holds that type.
@pytest.mark.parametrize("kind", [t for t in Type if t != Type.Q8_1], ids=lambda t: t.name)
def test_size_of_every_ggml_type(kind):
    values, size = gguf.GGML_QUANT_SIZES[kind]
    write_raw(tensors=[tensor(sizes=(256, 3), ggml_type=kind)], data=b"")
    assert f"'w' needs {3 * 256 // values * size} bytes" in refused_matmul(X, "m.gguf:w")


@pytest.mark.parametrize(
    ("kind", "name"), [(Type.Q8_K, "q8_k"), (31, "q4_0_4_4"), (99, "ggml type 99")]
)
def test_unsupported_type_is_named_and_spoils_no_other_tensor(kind, name):
    tensors = [tensor(sizes=W.shape[::-1]), tensor(b"odd", (256, 1), kind)]
    write_raw(tensors=tensors, data=W.tobytes())
    assert f"m.gguf:odd: {name} is not supported" in refused_matmul(small(256), "m.gguf:odd")
    assert_same(matmul(X, "m.gguf:w"), X @ W.T)


def test_tensor_beyond_4_gib():
    write_raw(tensors=[tensor(sizes=W.shape[::-1], offset=2**32)], data=b"")
    with Path("m.gguf").open("r+b") as sparse:
        sparse.seek(2**32, os.SEEK_END)
        sparse.write(W.tobytes())
    assert_same(matmul(X, "m.gguf:w"), X @ W.T)
    Path("m.gguf").unlink()


def test_big_endian_model():
    write_model({"w": W}, endianess=gguf.GGUFEndian.BIG)
    assert "big-endian" in refused_matmul(X, "m.gguf:w")


HUGE = struct.pack("<Q", 2**63)
DAMAGE = {
    "version 1 is not supported": {"version": 1},
    "version 4 is not supported": {"version": 4},
    "number of tensors is": {"counts": (2**63, 0)},
    "number of metadata keys is": {"counts": (0, 2**63)},
    "truncated or damaged": {"counts": (100000, 0)},
    "a key's length is": {"keys": [HUGE]},
    "a string's length is": {"keys": [key(b"k", STRING, HUGE)]},
    "the header runs past": {"keys": [key(b"k", ARRAY, array(U32, 2**62))]},
    "nesting of arrays is 9": {"keys": [key(b"k", ARRAY, array(ARRAY, 1) * 100000)]},
    "unknown metadata type 13": {"keys": [key(b"k", 13, b"")]},
    "key 'k' appears twice": {"keys": [key(b"k", U8, b"1")] * 2},
    "general.alignment": {"keys": [key(b"general.alignment", U32, bytes(4))]},
    "number of parts is": {"keys": [key(b"split.count", U32, b"\xff" * 4)]},
    "a tensor name's length is": {"tensors": [HUGE]},
    "rank is 9": {"tensors": [tensor(sizes=(1,) * 9)]},
    "impossible shape 4294967296×": {"tensors": [tensor(sizes=(2**32, 2**32))]},
    "impossible shape": {"tensors": [tensor(sizes=(2**64 - 1, 1))]},
    "no multiple of the 256 in a q4_k block": {"tensors": [tensor(ggml_type=Type.Q4_K)]},
    "no multiple of the alignment 32": {"tensors": [tensor(offset=4)]},
    "truncated: tensor 'w'": {"tensors": [tensor(offset=2**64 - 32)]},
    "tensor 'w' appears twice": {"tensors": [tensor()] * 2},
    r"tensor 'a\x00b' needs 512 bytes": {"tensors": [tensor(b"a\0b", (32, 4))]},
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damaged_files(cause):
    write_raw(**DAMAGE[cause])
    message = refused_matmul(X, "m.gguf:w", limits=ONE_GB_AND_A_SECOND)
    assert "cannot read m.gguf: " in message
    assert cause in message


def test_header_over_the_limit():
    write_raw(keys=[key(b"k", ARRAY, array(STRING, 2**26))])
    os.truncate("m.gguf", 2**29 + 4096)
    assert "over the limit of 268435456" in refused_matmul(
        X, "m.gguf:w", limits=ONE_GB_AND_A_SECOND
    )


def test_most_tensors_and_keys_and_one_more():
    keys = [key(b"%d" % i, U8, b"1") for i in range(2**16)]
    tensors = [tensor(b"%d" % i, W.shape[::-1]) for i in range(2**18)]
    write_raw(keys, tensors, data=W.tobytes())
    assert_same(matmul(X, "m.gguf:262143"), X @ W.T)
    for cause, damage in {
        "tensors is 262145": {"counts": (2**18 + 1, 2**16), "data": W.tobytes()},
        "keys is 65537": {"counts": (2**18, 2**16 + 1), "data": W.tobytes()},
        "truncated: tensor '0'": {},
    }.items():
        write_raw(keys, tensors, **damage)
        assert cause in refused_matmul(X, "m.gguf:0", limits=ONE_GB_AND_A_SECOND)


def test_model_larger_than_the_address_space_is_refused_unread():
    write_model({"w": W})
    os.truncate("m.gguf", 2**33)
    limits = {resource.RLIMIT_AS: 2**32, resource.RLIMIT_CPU: 1}
    assert "m.gguf: Cannot allocate memory" in refused_matmul(X, "m.gguf:w", limits=limits)


def test_cut_at_every_byte():
    whole = Path(
        write_model({"w": small(1, 8)}, customize=lambda w: w.add_tags(["a"]))
    ).read_bytes()
    save("x.npy", small(8))
    for size in range(4, len(whole)):
        Path("cut.gguf").write_bytes(whole[:size])
        assert "cut.gguf: truncated" in refused_matmul("x.npy", "cut.gguf:w")


@pytest.mark.parametrize(
    ("x_shape", "ids", "cause"),
    [
        ((2, 8), [[0, 1], [1, -1]], "b.npy sends token 1 to expert -1"),
        ((2, 8), [[4, 1], [1, 0]], "token 0 to expert 4, but m.gguf:w has experts 0 to 3"),
        ((2, 8), [[0, 1], [2**32, 0]], "token 1 to expert 4294967296"),
        ((2, 8), [[0.5], [1.0]], "b.npy (float64) as --ids"),
        ((2, 8), [[0, 1]], "b.npy (1×2) needs a row of expert ids for each of 2 tokens"),
        ((2, 3, 8), [[0, 1], [1, 0]], "3 slots do not divide"),
        ((8,), [[0, 1]], "X is tokens×K"),
    ],
)
def test_bad_routing(x_shape, ids, cause):
    write_model({"w": small(4, 5, 8)})
    assert cause in refused_matmul(small(*x_shape), "m.gguf:w", "--ids", np.array(ids))

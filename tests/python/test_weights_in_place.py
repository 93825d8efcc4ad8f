import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from blocks import F16_SCALES, Format
from innertile import matmul, matmul_id, pack, pack_quantized, quantize
from ml_dtypes import bfloat16
from operands import assert_same, exact, normal, small


@pytest.mark.parametrize("kind", F16_SCALES, ids=lambda kind: kind.name)
def test_a_mapped_file_gives_the_packed_bits(kind, tmp_path):
    blocks = Format(kind, np.random.default_rng(1)).random(3, 45, 512)
    blocks.tofile(tmp_path / "weights")
    mapped = np.memmap(tmp_path / "weights", np.uint8, "r", shape=blocks.shape)
    packed = pack_quantized(blocks, kind.name)
    in_place = pack_quantized(mapped, kind.name, copy=False)
    assert (in_place.shape, in_place.nbytes) == (packed.shape, 0)
    assert_same(in_place.unpack(), blocks)
    for m in (1, 3, 40):
        x, ids = normal(m, 512), np.abs(small(m, 2, dtype=np.int32)) % 3
        assert_same(matmul(x, in_place), matmul(x, packed))
        assert_same(matmul_id(x, in_place, ids), matmul_id(x, packed, ids))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, bfloat16, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_dense_weights_follow_their_array(dtype, order):
    b = np.zeros((70, 33), dtype, order)
    weights = pack(b, copy=False)
    b[:] = small(70, 33)
    a = small(5, 70, dtype=dtype)
    assert_same(matmul(a, weights, out_dtype=np.float64), exact(a, b, np.float64))


def test_the_array_is_kept_alive():
    b = small(8, 8)
    alive = weakref.ref(b)
    weights = pack(b, copy=False)
    del b
    gc.collect()
    assert alive() is not None
    del weights
    assert alive() is None


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda w: pickle.loads(pickle.dumps(w))])
@pytest.mark.parametrize("leading", [(), (2, 1, 3)])
def test_a_pickle_or_deep_copy_holds_the_present_bytes(duplicate, leading):
    data = np.tile(quantize(normal(64, 6), "q8_0").unpack(), (*leading, 1, 1))
    before = data.copy()
    kept = duplicate(pack_quantized(data, "q8_0", copy=False))
    data[:] = 0
    assert_same(kept.unpack(), before)


def test_pickles_are_those_of_packed_weights():
    b, scale = small(40, 6, dtype=np.int8), normal(6)
    assert pickle.dumps(pack(b, scale=scale, copy=False)) == pickle.dumps(pack(b, scale=scale))


def test_the_output_may_be_the_weights():
    a, b = small(16, 16), small(16, 16, seed=1)
    expected = exact(a, b)
    assert_same(matmul(a, pack(b, copy=False), out=b), expected)


def test_what_would_need_a_copy_is_refused():
    with pytest.raises(ValueError, match="byte-swapped"):
        pack(small(4, 4).astype(">f4"), copy=False)
    with pytest.raises(ValueError, match="not contiguous"):
        pack_quantized(np.zeros((4, 68), np.uint8)[:, ::2], "q8_0", copy=False)
    cache = pack_quantized(np.zeros((2, 2, 4, 34), np.uint8), "q8_0", copy=False)
    with pytest.raises(ValueError, match="only attention"):
        matmul(normal(1, 32), cache)

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import innertile
import numpy as np
import threadpoolctl
from operands import assert_same, exact, small


def test_threadpoolctl_sees_and_limits_the_pool():
    a = small(1000, 1000)
    innertile.set_num_threads(3)
    try:
        [pool] = threadpoolctl.ThreadpoolController().select(internal_api="innertile").info()
        assert (pool["num_threads"], pool["version"]) == (3, innertile.__version__)
        with threadpoolctl.threadpool_limits(1, user_api="blas"):
            assert "threads=1" in innertile.explain(a, a)
        assert "threads=3" in innertile.explain(a, a)
    finally:
        innertile.set_num_threads(0)


def test_other_threads_run_during_a_product():
    a, go, ran = small(500, 500), threading.Event(), []
    out = np.empty_like(a)
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    # The other thread now gets the GIL only if this one gives it up.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        for _ in range(1000):
            if not ran:
                innertile.matmul(a, a, out=out)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_share_packed_weights():
    b = small(200, 150)
    w, inputs = innertile.pack(b), [small(rows, 200) for rows in range(1, 60)]
    with ThreadPoolExecutor(8) as pool:
        for a, result in zip(
            inputs, pool.map(lambda a: innertile.matmul(a, w), inputs), strict=True
        ):
            assert_same(result, exact(a, b))


def test_calls_hold_no_references():
    a, out = small(3, 3), small(3, 3)
    watched = (a, out, a.dtype)
    before = [sys.getrefcount(each) for each in watched]
    for _ in range(100):
        innertile.matmul(a, a, out=out, out_dtype="f32", bias=a[0], scale=2)
        innertile.matmul_id(a, innertile.pack(a), [[0]] * 3)
    assert [sys.getrefcount(each) for each in watched] == before

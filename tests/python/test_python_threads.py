import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import innertile
import numpy as np
import threadpoolctl
from operands import assert_same, exact, needs_linux, small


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


def test_the_interpreter_exits_while_daemon_threads_multiply(run_python):
    script = """
import threading, innertile, numpy as np
a, started = np.ones((100, 100), np.float32), threading.Semaphore(0)
def multiply():
    weights = innertile.pack(a)
    while True:
        innertile.matmul(a, weights)
        started.release()
for _ in range(3):
    threading.Thread(target=multiply, daemon=True).start()
for _ in range(30):
    started.acquire()
"""
    assert run_python("-c", script).stderr == ""


@needs_linux("fork")
def test_forked_workers_use_the_parents_weights_on_threads_of_their_own(run_python):
    script = """
import multiprocessing, os, innertile, numpy as np
a = np.ones((512, 512), np.float32)
w = innertile.pack(a)
def multiply(_):
    return (innertile.matmul(a, w) == 512).all() and len(os.listdir("/proc/self/task")) > 1
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(multiply(0), *pool.map(multiply, range(2)))
"""
    assert run_python("-c", script, INNERTILE_THREADS="2").stdout == "True True True\n"

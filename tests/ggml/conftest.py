import functools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import ggml_api
import pytest
from ggml_graphs import run_seeded
from ggml_models import write_model
from ggml_paths import SLOW_TESTS_ARE_WANTED, install
from ggml_programs import Programs


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in list(os.environ):
        # Importing scikit-learn sets variables of the last kind.
        if name.startswith(("INNERTILE_", "GGML_", "LLAMA_", "KMP_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def stock():
    """conda-forge's llama.cpp."""
    return install("conda")


# conda-forge's has OpenMP. The altered one is the newest, and loads its CPU backend at run time.
GGMLS = ["conda", "ggml-altered"]
if SLOW_TESTS_ARE_WANTED:
    GGMLS += ["ggml-quick", "ggml-hidden", *(f"ggml-0.3.{n}" for n in (9, 16, 19, 30, 36))]


@pytest.fixture(scope="session", params=GGMLS)
def ggml_folder(request):
    """The libraries of each tested ggml."""
    return install(request.param) / "lib"


@pytest.fixture(scope="session")
def ggml(ggml_folder, tmp_path_factory):
    """A test that takes this runs in a process that has one ggml and the plug-in."""
    with ProcessPoolExecutor(
        1,
        multiprocessing.get_context("spawn"),
        initializer=ggml_api.start_worker,
        initargs=(ggml_folder, tmp_path_factory.mktemp("worker") / "trace.json"),
    ) as worker:
        yield worker


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    worker = pyfuncitem.funcargs.get("ggml")
    if worker is None:
        return None
    parameters = pyfuncitem.callspec.params
    arguments = {name: value for name, value in parameters.items() if name != "ggml_folder"}
    try:
        worker.submit(run_seeded, pyfuncitem.obj, arguments).result()
    except ggml_api.LackedError as error:
        pytest.skip(f"this ggml has no {error}")
    return True


@pytest.fixture(scope="session")
def model(stock, tmp_path_factory):
    """Gives the file of a tiny model in one of llama-quantize's mixes."""
    folder = tmp_path_factory.mktemp("models")
    return functools.cache(lambda kind="Q4_K_M": write_model(stock, folder, kind))


@pytest.fixture
def programs(stock, tmp_path):
    return Programs(stock, tmp_path)


@pytest.fixture
def recorded(programs, model):
    """A model whose predictions without the plug-in are on record."""
    programs.record(model())
    return model()

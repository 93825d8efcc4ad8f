import pytest

pytest.register_assert_rewrite("command")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test works in an empty folder, with none of the caller's settings."""
    monkeypatch.chdir(tmp_path)
    for name in ("INNERTILE_THREADS", "INNERTILE_TARGET", "INNERTILE_TRACE", "INNERTILE_VERBOSE"):
        monkeypatch.delenv(name, raising=False)

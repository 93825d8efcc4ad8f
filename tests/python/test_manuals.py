"""The examples in the manual run, and print what their comments say."""

import re
import sys

import innertile
import pytest
from operands import ROOT


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/pytorch.md"])
def test_examples(page, capsys):
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))
    promised = re.findall(r"^ *print\(.*\)  # (.*)$", code, re.MULTILINE)
    assert promised
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == promised


def test_numpy_users_do_not_import_pytorch(run_python):
    assert (
        run_python("-c", "import sys, innertile; print('torch' in sys.modules)").stdout == "False\n"
    )


def test_the_plug_in_names_the_package_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    with pytest.raises(ModuleNotFoundError, match="llama-cpp-python"):
        innertile.ggml.enable()

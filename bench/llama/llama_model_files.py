"""The benchmarks' models by name. Each is written when it is first needed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from gguf import GGMLQuantizationType as Type
from llama_current_models import CURRENT_MODELS
from llama_random_models import FORMATS, write_experts, write_llama

WRITERS: dict[str, Callable[[Path], None]] = {
    "q4_0": partial(write_llama, kind=Type.Q4_0),
    "q8_0": partial(write_llama, kind=Type.Q8_0),
    "q4_k_m": partial(write_llama, kind=Type.Q4_K),
    **{
        f"{name}-eighth": partial(write_llama, kind=kind, fraction=8)
        for name, kind in FORMATS.items()
    },
    "mxfp4": write_experts,
    **{name: write for name, (_, write) in CURRENT_MODELS.items()},
}


def random_model(folder: Path, name: str) -> Path:
    path = folder / "models" / f"random-{name}.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".partial")
        WRITERS[name](unfinished)
        unfinished.rename(path)
    return path

"""A model in ONNX Runtime, with its transformer fusions, in f32 and dynamically in int8."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model


def exported(encoder: torch.nn.Module, stem: Path) -> dict[str, Path]:
    """`encoder` takes token ids, and gives a vector for each. The files are kept for next time."""
    paths = {kind: Path(f"{stem}-{kind}-{version()}.onnx") for kind in ("f32", "int8")}
    if not all(path.exists() for path in paths.values()):
        _export(encoder, paths)
    return paths


def _export(encoder: torch.nn.Module, paths: dict[str, Path]) -> None:
    with tempfile.TemporaryDirectory(dir=paths["f32"].parent) as folder:
        plain, fused, quantized = (f"{folder}/{name}.onnx" for name in ("plain", "fused", "int8"))
        axes = {0: "batch", 1: "tokens"}
        torch.onnx.export(
            encoder,
            (torch.ones((2, 8), dtype=torch.int64),),
            plain,
            input_names=["ids"],
            output_names=["vectors"],
            dynamic_axes={"ids": axes, "vectors": axes},
            opset_version=17,
            dynamo=False,
        )
        optimize_model(plain, model_type="bert", opt_level=0).save_model_to_file(fused)
        quantize_dynamic(
            fused,
            quantized,
            op_types_to_quantize=["MatMul", "Attention"],
            per_channel=True,
            # Without VNNI, 8-bit weights saturate. The kernels, and so the speed, are the same.
            reduce_range="vnni" not in Path("/proc/cpuinfo").read_text(),
            extra_options={"DefaultTensorType": 1},  # float
        )
        Path(fused).rename(paths["f32"])
        Path(quantized).rename(paths["int8"])


def load(path: Path, threads: int) -> Callable[[torch.Tensor], torch.Tensor]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda ids: torch.from_numpy(session.run(None, {"ids": ids.numpy()})[0])


def version() -> str:
    return str(onnxruntime.__version__)

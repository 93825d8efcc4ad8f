"""Runs IREE's C += A·B for the benchmark, which does the timing.

Usage: iree_worker.py PIPELINE THREADS CACHE

Obeys lines on stdin until they end:

    version        answer with IREE's version
    compile TYPE   get the module for dynamic shapes, from CACHE if it is there; answer "done"
    load M N K     read the bytes of A, B and C, which follow; answer "done"
    run CALLS      multiply that many times; answer "done"
    result         answer with the bytes of the last result
"""

import hashlib
import importlib
import importlib.metadata
import sys
from pathlib import Path
from typing import Any

# Imported by name: they carry no type information, and linting must work without them.
numpy = importlib.import_module("numpy")
runtime = importlib.import_module("iree.runtime")

VERSION = importlib.metadata.version("iree-base-compiler")
COMMON_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O2",
    "--iree-opt-data-tiling",
]
PIPELINE_FLAGS = {
    "mmt4d": ["--iree-llvmcpu-enable-ukernels=mmt4d"],
    "inner_tiled": ["--iree-llvmcpu-enable-ukernels=none", "--iree-llvmcpu-enable-inner-tiled"],
}
# IREE's name for each type, and its bytes.
ELEMENTS = {
    "f32": ("FLOAT_32", 4),
    "f16": ("FLOAT_16", 2),
    "bf16": ("BFLOAT_16", 2),
    "i32": ("INT_32", 4),
    "i16": ("INT_16", 2),
    "i8": ("INT_8", 1),
}


def result_type(operand_type: str) -> str:
    return "i32" if operand_type.startswith("i") else "f32"


def source(operand_type: str) -> str:
    operand = f"tensor<?x?x{operand_type}>"
    result = f"tensor<?x?x{result_type(operand_type)}>"
    return f"""
        func.func @matmul(%a: {operand}, %b: {operand}, %c: {result}) -> {result} {{
          %sum = linalg.matmul ins(%a, %b : {operand}, {operand}) outs(%c : {result}) -> {result}
          return %sum : {result}
        }}"""


def compile_module(operand_type: str, pipeline: str, cache: Path) -> bytes:
    text = source(operand_type)
    flags = COMMON_FLAGS + PIPELINE_FLAGS[pipeline]
    cpu = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    identity = [line for line in cpu if line.startswith(("model", "flags", "Features", "CPU"))]
    key = hashlib.sha256(repr((VERSION, text, flags, identity)).encode()).hexdigest()
    path = cache / f"{key[:16]}.vmfb"
    if not path.exists():
        compiler = importlib.import_module("iree.compiler")
        cache.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_bytes(compiler.compile_str(text, extra_args=flags))
        partial.replace(path)
    return path.read_bytes()


def read_matrix(device: Any, element: str, rows: int, columns: int) -> Any:
    name, size = ELEMENTS[element]
    data = numpy.frombuffer(sys.stdin.buffer.read(rows * columns * size), dtype=f"u{size}")
    view = device.allocator.allocate_buffer_copy(
        memory_type=runtime.MemoryType.DEVICE_LOCAL,
        allowed_usage=runtime.BufferUsage.DEFAULT,
        device=device,
        buffer=data.reshape(rows, columns),
        element_type=getattr(runtime.HalElementType, name),
    )
    return runtime.DeviceArray(device, view)


def answer(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def main() -> None:
    pipeline, threads, cache = sys.argv[1:]
    flags = importlib.import_module("iree.runtime.flags")
    flags.parse_flags(f"--task_topology_group_count={threads}")
    # The caching allocator spares each call the page faults of its result and packed operands.
    device = runtime.get_driver("local-task").create_default_device(allocators=["caching"])
    config = runtime.Config(device=device)

    operand_type = ""
    matmul: Any = None
    operands: list[Any] = []
    result: Any = None
    while line := sys.stdin.buffer.readline():
        match line.decode().split():
            case ["version"]:
                answer(f"{VERSION}\n".encode())
                continue
            case ["compile", operand_type]:
                binary = compile_module(operand_type, pipeline, Path(cache))
                module = runtime.VmModule.copy_buffer(config.vm_instance, binary)
                matmul = runtime.load_vm_module(module, config).matmul
            case ["load", m, n, k]:
                operands = [
                    read_matrix(device, operand_type, int(m), int(k)),
                    read_matrix(device, operand_type, int(k), int(n)),
                    read_matrix(device, result_type(operand_type), int(m), int(n)),
                ]
            case ["run", calls]:
                for _ in range(int(calls)):
                    result = None  # so that this call can reuse its memory
                    result = matmul(*operands)
            case ["result"]:
                answer(result.to_host().tobytes())
                continue
            case _:
                sys.exit(f"iree_worker.py: unknown request {line!r}")
        answer(b"done\n")


if __name__ == "__main__":
    main()

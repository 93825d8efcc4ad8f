"""Changes a copy of ggml's source as later releases may, for the plug-in's tests.

Every layout that the plug-in learns is moved. MUL_MAT also gains a parameter that doubles its
result, which ggml_altered_double() sets. GGML_ALTERED names one more change at run time:

    parameter   every MUL_MAT has that parameter set
    product     MUL_MAT doubles its result with no parameter to show it
    attention   FLASH_ATTN_EXT takes its scale to mean twice as much
    scale       SCALE takes its factor to mean twice as much
    backend     a backend keeps its count of threads negated
    hook        the hook that computes a node gets its arguments in another order
    buffer      the function that writes to a buffer gets its arguments in another order
"""

import re
import sys
from pathlib import Path

CHOSEN = '(getenv("GGML_ALTERED") && !strcmp(getenv("GGML_ALTERED"), "{}"))'
INCLUDES = "#include <stdlib.h>\n#include <string.h>\n"

DOUBLE = f"""
    if (tensor->op == GGML_OP_MUL_MAT && (tensor->op_params[9] || {CHOSEN.format("product")})) {{
        ggml_barrier(params->threadpool);
        for (int64_t i = params->ith; i < ggml_nelements(tensor); i += params->nth) {{
            ((float *) tensor->data)[i] *= 2;
        }}
    }}
"""

# A file, a pattern that must occur in it, and what replaces each match.
CHANGES = [
    # The version of an older release, whose layouts were others.
    ("CMakeLists.txt", r'set\(GGML_VERSION "\$\{GGML_VERSION_BASE\}"', 'set(GGML_VERSION "0.25.3"'),
    # Fields in a tensor, with more sources and parameters.
    ("include/ggml.h", r"struct ggml_tensor \{\n", r"\g<0>int64_t serial[2];\n"),
    ("include/ggml.h", r"\* src\[GGML_MAX_SRC\];", r"\g<0> int64_t marks[2];"),
    ("include/ggml.h", r"(define GGML_MAX_SRC +)\d+", r"\g<1>12"),
    ("include/ggml.h", r"(define GGML_MAX_OP_PARAMS +)\d+", r"\g<1>96"),
    ("src/ggml.c", r"/\*\.type +=\*/ type,\n +/\*\.buffer", r"{ 77, 78 }, \g<0>"),
    ("src/ggml.c", r"/\*\.view_src +=\*/", r"{ 79, 80 }, \g<0>"),
    # An operation before all but the first.
    ("include/ggml.h", r"GGML_OP_NONE = 0,", r"\g<0> GGML_OP_NOVEL,"),
    ("src/ggml.c", r'(GGML_OP_(NAME|SYMBOL)\[GGML_OP_COUNT\] = \{\s+"\w+",)', r'\1 "NOVEL",'),
    ("src/ggml.c", r"static_assert\(GGML_OP_COUNT.*", ""),
    # A slot at the start of each table of functions.
    (
        "src/ggml-backend-impl.h",
        r"struct ggml_backend_(buffer_type_|buffer_|device_|reg_|)i \{",
        r"\g<0> void (*novel)(void);",
    ),
    *(
        (file, r"/\* \.(get_name|free_buffer) += \*/", r"nullptr, \g<0>")
        for file in (
            "src/ggml-backend.cpp",
            "src/ggml-backend-meta.cpp",
            "src/ggml-cpu/ggml-cpu.cpp",
            "src/ggml-cpu/repack.cpp",
        )
    ),
    ("src/ggml-backend-impl.h", r"(define GGML_BACKEND_API_VERSION )\d+", r"\g<1>9"),
    # A virtual function before the others, and a field before a thread's index.
    (
        "src/ggml-cpu/traits.h",
        r"virtual ~(tensor_traits|extra_buffer_type)\(\);",
        r"\g<0> virtual bool novel() { return false; }",
    ),
    ("src/ggml-cpu/ggml-cpu-impl.h", r"struct ggml_compute_params \{", r"\g<0> int node[4];"),
    ("src/ggml-cpu/ggml-cpu.c", r"/\*\.ith +=\*/ state->ith,", r"{ 5, 0, 6, 0 }, \g<0>"),
    # New meanings.
    (
        "src/ggml.c",
        r"result->op += GGML_OP_MUL_MAT;",
        rf"\g<0> result->op_params[9] = {CHOSEN.format('parameter')};",
    ),
    (
        "src/ggml.c",
        r"\Z",
        "GGML_API void ggml_altered_double(struct ggml_tensor * t) { t->op_params[9] = 1; }",
    ),
    (
        "src/ggml-cpu/ggml-cpu.c",
        r"ggml_compute_forward_mul_mat\(params, tensor\);",
        rf"\g<0>{DOUBLE}",
    ),
    (
        "src/ggml-cpu/ops.cpp",
        r"memcpy\(&logit_softcap, .*",
        rf"\g<0> if {CHOSEN.format('attention')} scale *= 2;",
    ),
    (
        "src/ggml-cpu/ops.cpp",
        r"memcpy\(&b, \(float \*\) dst->op_params \+ 1, .*",
        rf"\g<0> if {CHOSEN.format('scale')} s *= 2;",
    ),
    (
        "src/ggml-cpu/ggml-cpu.cpp",
        r"ctx->n_threads = n_threads;",
        rf"ctx->n_threads = {CHOSEN.format('backend')} ? -n_threads : n_threads;",
    ),
    ("src/ggml-cpu/ggml-cpu.cpp", r"cpu_ctx->n_threads,", "abs(cpu_ctx->n_threads),"),
    (
        "src/ggml-cpu/traits.cpp",
        r"tensor_traits->compute_forward\(params, op\)",
        rf"({CHOSEN.format('hook')} ? tensor_traits->compute_forward("
        r"(ggml_compute_params *) op, (ggml_tensor *) params) : \g<0>)",
    ),
    *(
        (
            "src/ggml-backend.cpp",
            pattern,
            rf"if {CHOSEN.format('buffer')} std::swap(offset, size); \g<0>",
        )
        for pattern in (
            r"buf->iface.set_tensor\(buf, tensor, data, offset, size\);",
            r"memcpy\(\(char \*\)tensor->data \+ offset, data, size\);",
        )
    ),
    ("src/ggml-cpu/traits.cpp", r"\A", INCLUDES),
]


def main() -> None:
    for name, pattern, replacement in CHANGES:
        path = Path(sys.argv[1]) / name
        text, count = re.subn(pattern, replacement, path.read_text())
        if count == 0:
            raise SystemExit(f"{path} no longer has {pattern}")
        path.write_text(text)


if __name__ == "__main__":
    main()

"""The AArch64 catalogue's assembly, and compiled problems under qemu."""

import re
import subprocess

import numpy as np
import pytest
from assembly import MULTIPLIES, catalogue_in, frame_bytes, hot_loop
from compiling import BUILD, ROOT, TYPES, product, random_matrix, run
from emulating import qemu


@pytest.fixture(scope="module")
def catalogue():
    return catalogue_in(BUILD / "arm")


def test_no_hot_loop_spills(catalogue):
    loops = {
        name: hot_loop(code) for name, code in catalogue.items() if name.startswith("multiply_")
    }
    assert len(loops) > 500
    assert all(map(MULTIPLIES.search, loops.values()))
    spilling = [name for name, loop in loops.items() if "Spill" in loop]
    # The masks for a fifth bit take the last registers.
    assert [name for name in spilling if not re.search(r"q5_[01]_dequantized", name)] == []


def test_bfdot_takes_its_lhs_from_a_lane(catalogue):
    loop = hot_loop(catalogue["multiply_bf16_1x4x2_f32_bf16_6x16_bf16_panels"])
    assert len(re.findall(r"\tbfdot\t.*\.2h\[\d\]", loop)) == 24 * 8


def test_no_frame_is_over_budget(catalogue):
    assert 12288 < max(map(frame_bytes, catalogue.values())) <= 32768


@pytest.mark.parametrize("types", TYPES)
@pytest.mark.parametrize(
    ("cpu", "target", "size", "dynamic"),
    [
        ("cortex-a53", "cortex-a53", (7, 21, 11), False),
        ("neoverse-n1", "neoverse-n1", (7, 21, 28), False),
        ("max", "neoverse-v2", (31, 37, 43), False),
        ("max", "neoverse-v2", (9, 19, 4200), True),
    ],
)
def test_compiled_problems(types, cpu, target, size, dynamic, tmp_path):
    m, n, k = size
    rng = np.random.default_rng(size)
    a_type, b_type, sums = TYPES[types]
    a, b = random_matrix(rng, (m, k), a_type), random_matrix(rng, (k, n), b_type)
    expected = product(a, b, sums)
    shape = "?x?x?" if dynamic else f"{m}x{n}x{k}"
    done = run("--types", types, "--shape", shape, "--target", target, "-o", tmp_path / "matmul.o")
    assert done.returncode == 0, done.stderr
    (tmp_path / "main.c").write_text(f"""
        #include <stdio.h>
        #include "matmul.h"
        _Alignas(8) char a[{a.nbytes}], b[{b.nbytes}], c[{expected.nbytes}];
        int main(void) {{
          return !fread(a, sizeof a, 1, stdin) || !fread(b, sizeof b, 1, stdin) ||
                 matmul((void*)a, (void*)b, (void*)c{f", {m}, {n}, {k}" * dynamic}) != 0 ||
                 !fwrite(c, sizeof c, 1, stdout);
        }}""")
    library = BUILD / "arm" / "lib"
    link = ["clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld-22", "main.c", "matmul.o"]
    link += [f"-I{ROOT}/include", f"-L{library}", "-linnertile", f"-Wl,-rpath,{library}"]
    subprocess.run(link, cwd=tmp_path, check=True)
    output = subprocess.check_output(qemu(cpu, tmp_path / "a.out"), input=a.tobytes() + b.tobytes())
    np.testing.assert_array_equal(np.frombuffer(output, sums).reshape(m, n), expected)

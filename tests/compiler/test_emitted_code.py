"""The instructions that the compiler chooses. None of this needs a CPU that has them."""

import re

import pytest
from assembly import (
    MULTIPLIES,
    catalogue_in,
    file_check,
    frame_bytes,
    functions,
    hot_loop,
    innermost_loops,
)
from compiling import BUILD, Compiled, emit

STEPS_PER_TURN = 8


def loops_function(*flags):
    return functions(emit("asm", *flags))["matmul.loops"]


@pytest.mark.parametrize("ukernels", [[], ["--ukernels"]], ids=["generated", "ukernels"])
@pytest.mark.parametrize(
    ("types", "instruction"),
    [("bf16", "vdpbf16ps"), ("f32", "vfmadd231ps"), ("i16", "vpdpwssd"), ("i8", "vpdpbusd")],
)
def test_broadcasts_fold(types, instruction, ukernels):
    code = loops_function("--types", types, "--target", "znver4", "--tile", "29x16", *ukernels)
    step = f"""
        CHECK: vmov{{{{.*}}}}), %zmm
        CHECK-COUNT-29: {instruction} {{{{.*}}}}){{1to16}}, %zmm"""
    # With 29 rows to address, a ukernel may keep its count of turns on the stack.
    spill = "64-byte" if ukernels else "Spill"
    banned = [f"--implicit-check-not={word}" for word in (instruction, "broadcast", spill)]
    file_check(hot_loop(code), step * STEPS_PER_TURN, *banned)


@pytest.mark.parametrize(
    ("target", "types", "count", "instruction"),
    [
        ("alderlake", "i16", 12, r"{vex}\s+vpdpwssd\s.*%ymm"),
        ("alderlake", "i8", 12, r"{vex}\s+vpdpbusd\s.*%ymm"),
        ("alderlake", "u8i8", 12, r"{vex}\s+vpdpbusd\s.*%ymm"),
        ("cortex-a53", "f32", 24, r"fmla\s.*\.s\[\d\]"),
        ("cortex-a53", "f64", 24, r"fmla\s.*\.d\[\d\]"),
        ("cortex-a53", "i8", 24, r"smlal\s.*\.h\[\d\]"),
        ("neoverse-n1", "i8", 24, r"sdot\s.*\.4b\[\d\]"),
        ("neoverse-n1", "u8i8", 24, r"udot\s.*\.4b\[\d\]"),
        ("apple-m1", "f16", 24, r"fmlal\s.*\.h\[\d\]"),
        ("neoverse-v2", "i8", 24, r"smmla\s"),
        ("neoverse-v2", "u8i8", 24, r"usmmla\s"),
        ("neoverse-v2", "bf16", 24, r"bfmmla\s"),
    ],
)
def test_a_step_is_its_multiplies_and_no_shuffle(target, types, count, instruction):
    loop = hot_loop(loops_function("--types", types, "--target", target))
    assert len(re.findall(rf"\t{instruction}", loop)) == count * STEPS_PER_TURN
    file_check(loop, r"CHECK-NOT: {{dup|zip|ld1r|shuf|perm|zmm|16-byte|32-byte}}")


@pytest.mark.parametrize("ukernels", [[], ["--ukernels"]], ids=["generated", "ukernels"])
def test_16x16x2_is_two_widenings_eight_shuffles_and_sixteen_multiplies(ukernels):
    flags = ["--types", "i8", "--target", "znver4", "--intrinsic", "avx512vnni_16x16x2_i32_i8"]
    loop = hot_loop(loops_function(*flags, *ukernels))
    counts = {"vpmovsxbw": 2, "vpshufd": 4, "vshufi64x2|vinserti|vbroadcasti": 4, "vpdpwssd": 16}
    for instruction, count in counts.items():
        assert len(re.findall(rf"\t({instruction})", loop)) == count * STEPS_PER_TURN, instruction
    assert not re.search("Spill|Reload", loop)


def test_16x16x2_reaches_c_in_whole_vectors():
    flags = ["--types", "i8", "--shape", "4096x4096x4096", "--target", "znver4", "--epilogue"]
    code = loops_function(*flags, "beta=1", "--intrinsic", "avx512vnni_16x16x2_i32_i8")
    banned = ["vpextr", "vpinsr", "vextractps", "gather", "scatter", "vmovd{{[^q]}}", "vmovss"]
    checks = "CHECK: vperm\nCHECK: vpaddd {{.*}}%zmm"
    file_check(code, checks, *(f"--implicit-check-not={word}" for word in banned))


@pytest.fixture(scope="module")
def catalogue():
    return catalogue_in(BUILD)


def kernels(catalogue, pattern, least=51):
    found = {name: code for name, code in catalogue.items() if re.match(pattern, name)}
    assert len(found) >= least
    return found.items()


def allowed_spills(name, loop):
    if name.endswith("_dequantized"):
        # Fifth bits, minimums and tables of levels take more than AVX2's 16 registers.
        return 4 if "avx2" in name and not re.search("q[48]_0", name) else 0
    # Such a kernel is unrolled through a block, and has more columns' addresses than registers.
    return loop.count("\n") // 40 if "_in_place" in name else 0


def test_no_hot_loop_spills(catalogue):
    spilling = set()
    for name, code in kernels(catalogue, "multiply_(?!amx)"):
        loop = hot_loop(code)
        assert MULTIPLIES.search(loop), name
        if loop.count("Spill") > allowed_spills(name, loop):
            spilling.add(name)
    # These fill every register, and then convert an operand or overwrite it.
    assert spilling <= {
        "multiply_avx2_1x8x1_f32_f32_3x4_f16_dots",
        "multiply_sse2_1x4x1_f32_f32_1x4_f16_dots",
        "multiply_sse2_1x4x1_f32_f32_1x4_f8_e4m3_dots",
        "multiply_sse2_1x4x2_i32_i16_5x8_i16_panels",
    }


def test_no_recurrence_spills_a_vector(catalogue):
    for name, code in kernels(catalogue, "recur_", least=4):
        loops = [loop for loop in innermost_loops(code) if MULTIPLIES.search(loop)]
        assert len(loops) >= 2, name
        spills = {loop: len(re.findall(r"%[xyz]mm.*(Spill|Reload)", loop)) for loop in loops}
        # With SSE2 the delta rule spills, mostly in the pass that only a block's first token takes.
        is_short = name.startswith("recur_sse2_delta")
        assert spills[hot_loop(code)] <= (1 if is_short else 0), name
        assert sum(spills.values()) <= (13 if is_short else 0), name


def test_amx_kernels_configure_the_tiles_and_give_them_back(catalogue):
    names = [name for name in catalogue if name.startswith("multiply_amx")]
    assert len(names) == 20
    for name in names:
        file_check(catalogue[name], "CHECK: sttilecfg\nCHECK: ldtilecfg\nCHECK: tdp")
        assert "tilerelease" in catalogue[name], name


def test_amx_f16_kernels_are_those_of_bf16_but_for_one_instruction(catalogue):
    """Few CPUs can run them, so this holds them to the kernels that more can."""

    def instructions(name):
        lines = re.findall(r"^\t([a-z][^#\n]*)", catalogue[name], re.M)
        return [re.sub(r"(\.LBB|\.LCPI)\d+", "", line).strip() for line in lines]

    for tile in ("16x16", "16x32", "32x16", "32x32"):
        bf16 = instructions(f"multiply_amx_16x16x32_f32_bf16_{tile}_bf16_panels")
        f16 = instructions(f"multiply_amx_16x16x32_f32_f16_{tile}_f16_panels")
        assert [line.replace("tdpbf16ps", "tdpfp16ps") for line in bf16] == f16 != bf16


def test_no_relayout_divides_or_loops_over_single_elements(catalogue):
    for name, code in kernels(catalogue, "(relayout|repack|unpack|expand)_"):
        assert not re.search(r"\ti?div", code), name
        for loop in innermost_loops(code):
            # With SSE2, a step of an f8 panel is eight bytes, which move in an integer register.
            if "prefetch" not in loop and not re.match("relayout_sse2_.*_to_f8_e4m3_2x4", name):
                assert re.search(
                    r"\tv?mov(up|ap|dq|q\t%xmm|lp|d\t%xmm)|\tvp?(mov|extract)", loop
                ), name


def test_no_frame_is_over_budget(catalogue):
    frames = [frame_bytes(code) for code in catalogue.values()]
    assert 256 < max(frames) <= 32768


@pytest.mark.parametrize("budget", [0, 2048, 8192, 14336, 20480, 32768, 10**6])
@pytest.mark.parametrize("shape", ["?x?x?", "12x16x256"])
def test_stack_budget(shape, budget):
    flags = ["--stack-budget", budget, "--epilogue", "alpha=1"]
    frame = frame_bytes(
        loops_function("--types", "f16", "--shape", shape, "--target", "haswell", *flags)
    )
    assert frame <= max(budget, 1024)
    Compiled("f16", shape, *flags).check(12, 16, 256)


def test_buffers_that_fit_singly_but_not_together():
    """The rhs takes a little over 16 KiB here, and the lhs over 6."""

    def scratch(budget):
        compiled = Compiled("f16", "12x16x256", "--tile", "6x16", "--stack-budget", budget)
        compiled.check(12, 16, 256)
        return int(re.search(r"scratch=(\d+)", compiled.plan)[1])

    assert scratch("32KiB") == 0
    assert 6 * 1024 < scratch("20KiB") < 17 * 1024
    assert scratch("4KiB") > 22 * 1024

"""What bench/llama/run can measure, and the targets."""

from dataclasses import dataclass, field

from llama_current_models import CURRENT_MODELS
from llama_random_models import FORMATS


@dataclass(frozen=True)
class Row:
    about: str
    model: str
    # No round starts that would end after this. The default rows come to 300 s.
    seconds: float
    # The least ratio to stock llama.cpp, and to ik_llama.cpp, for "pp", "tg" or "load".
    targets: dict[str, float] = field(default_factory=dict)
    ik_targets: dict[str, float] = field(default_factory=dict)
    build: str = "host"
    prompt: int = 256
    generated: int = 64
    # Tokens in the KV cache before the prompt. With any number, generating follows the prompt.
    depth: int | None = None
    cache: str = "f16"
    flash_attention: bool = True
    sequences: int = 1
    copies: bool = True
    has_openmp: bool = False
    ik_can_load: bool = True
    is_avx2: bool = False
    times_loading: bool = False

    @property
    def suits_ik(self) -> bool:
        is_special = self.is_avx2 or self.times_loading or self.sequences > 1
        return self.build == "host" and self.copies and self.ik_can_load and not is_special


NO_WORSE = {"pp": 1.0, "tg": 1.0}
CHART_DEPTHS = (0, 2048, 4096, 8192, 16384)
MOST_PRIVATE_SHARE = 0.25
# For the group "formats".
LEAST_MEAN_OVER_IK = 1.3

GROUPS = {
    "default": {
        "q4_0": Row("Q4_0", "q4_0", 48, {"pp": 2.0, "tg": 1.2}, NO_WORSE),
        "q8_0": Row("Q8_0", "q8_0", 56, {"pp": 2.0, "tg": 1.2}, NO_WORSE),
        "q4_k_m": Row("Q4_K_M", "q4_k_m", 44, {"pp": 1.7, "tg": 1.15}, NO_WORSE),
        "mxfp4": Row("MXFP4 experts, 1/12 of gpt-oss-20b", "mxfp4", 24, {"pp": 2.0}, NO_WORSE),
        "depth": Row("Q4_0 at depth 4096, 1/8 of the model", "q4_0-eighth", 36, depth=4096),
        "parallel": Row("Q4_0, 8 sequences", "q4_0", 24, prompt=16, generated=16, sequences=8),
        "avx2": Row("Q4_0, both held to AVX2", "q4_0", 26, is_avx2=True),
        "conda": Row(
            "Q4_0 in conda-forge's build, 1/8 of the model", "q4_0-eighth", 30, build="conda"
        ),
        "load": Row("Q4_0, start to first token", "q4_0", 8, {"load": 1.0}, times_loading=True),
    },
    **{
        group: {
            name + suffix: Row(
                about + remark,
                name,
                60,
                {"pp": 2.2, "tg": 1.65},
                {"pp": 1.6, "tg": 1.35},
                prompt=512,
                generated=128,
                has_openmp=bool(suffix),
                ik_can_load=name != "granite" and not suffix,
            )
            for name, (about, _) in CURRENT_MODELS.items()
        }
        for group, suffix, remark in (
            ("current", "", ""),
            ("current-openmp", "-openmp", ", with OpenMP"),
        )
    },
    "long": {
        f"long-{cache}": Row(
            f"Q4_K_M, 1/8 of the model, {cache} cache",
            "q4_k_m-eighth",
            300,
            {"pp": 2.5, "tg": 2.5},
            {"pp": 1.5, "tg": 1.5},
            prompt=6144,
            depth=0,
            cache=cache,
        )
        for cache in ("f16", "q8_0")
    },
    "no-copies": {
        f"no-copies-{model}": Row(
            f"{model.upper()} with no copies",
            model,
            60,
            {"pp": 1.7, "tg": 1.3},
            generated=32,
            copies=False,
        )
        for model in ("q4_0", "q4_k_m", "q8_0")
    },
    "formats": {
        f"{name}-eighth": Row(
            f"{name.upper()}, 1/8 of the model", f"{name}-eighth", 15, NO_WORSE, NO_WORSE
        )
        for name in FORMATS
    },
    "chart": {
        f"chart-{depth}": Row(
            f"Q4_K_M at depth {depth}", "q4_k_m", 120, prompt=128, generated=16, depth=depth
        )
        for depth in CHART_DEPTHS
    },
    # Under Wine, the gain should be within 10% of the gain on Linux.
    "wine": {
        "linux": Row("Q4_K_M on Linux", "q4_k_m", 90),
        "windows": Row("Q4_K_M built for Windows, under Wine", "q4_k_m", 90, build="windows"),
    },
    "others": {
        "depth-whole": Row("Q4_0 at depth 4096", "q4_0", 120, depth=4096),
        "no-flash": Row(
            "Q4_0 at depth 4096 with -fa off, 1/8 of the model",
            "q4_0-eighth",
            30,
            NO_WORSE,
            depth=4096,
            flash_attention=False,
        ),
    },
}
ROWS = {name: row for group in GROUPS.values() for name, row in group.items()}

from typing import Any

from numpy.typing import NDArray

class Weights:
    def __init__(
        self, columns: object, format: str, scale: object, threads: int, copy: bool, /
    ) -> None: ...
    @property
    def _in_place(self) -> bool: ...
    def _columns(self) -> NDArray[Any]: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def format(self) -> str: ...
    @property
    def nbytes(self) -> int: ...

class SharedInput: ...

class TorchLinear:
    def __init__(self, weights: Weights, team_entry: int, /) -> None: ...
    def multiply(
        self, x: Any, bias: Any, activation: int, shared: SharedInput | None, threads: int, /
    ) -> Any: ...
    def multiply_images(self, x: Any, bias: Any, threads: int, /) -> Any: ...
    def multiply_experts(self, x: Any, ids: Any, bias: Any, threads: int, /) -> Any: ...

def matmul(
    a: object,
    b: object,
    out: object,
    out_dtype: object,
    scale: object,
    bias: object,
    activation: object,
    explain: bool,
    /,
) -> Any: ...
def matmul_id(
    x: object,
    w: object,
    ids: object,
    out: object,
    out_dtype: object,
    scale: object,
    bias: object,
    activation: object,
    /,
) -> Any: ...
def attention(
    q: object,
    k: object,
    v: object,
    mask: object,
    causal: bool,
    scale: object,
    softcap: object,
    alibi: object,
    sinks: object,
    out: object,
    out_dtype: object,
    /,
) -> Any: ...
def linear_attention(
    q: object,
    k: object,
    v: object,
    state: object,
    log_decay: object,
    beta: object,
    scale: object,
    out: object,
    /,
) -> Any: ...
def causal_conv(
    x: object, w: object, state: object, bias: object, activation: object, out: object, /
) -> Any: ...
def as_array(value: object, name: str, /) -> NDArray[Any]: ...
def block(format: str, /) -> tuple[int, int]: ...
def round_to_k_quants(values: NDArray[Any], format: str, /) -> NDArray[Any]: ...
def dequantize(
    data: NDArray[Any], format: str, team_entry: int, threads: int, /
) -> NDArray[Any]: ...
def target_has(feature: str, /) -> bool: ...
def torch_attention(
    q: Any,
    k: Any,
    v: Any,
    mask: Any,
    sinks: Any,
    causal: bool,
    scale: float,
    team_entry: int,
    threads: int,
    /,
) -> Any: ...
def torch_delta_rule(
    q: Any,
    k: Any,
    v: Any,
    log_decay: Any,
    beta: Any,
    initial_state: Any,
    state: Any,
    normalizes: bool,
    team_entry: int,
    threads: int,
    /,
) -> Any: ...
def torch_selective_scan(
    x: Any,
    b: Any,
    c: Any,
    dt: Any,
    dt_bias: Any,
    a_log: Any,
    d: Any,
    state: Any,
    least_step: float,
    greatest_step: float,
    team_entry: int,
    threads: int,
    /,
) -> Any: ...
def torch_causal_conv(
    x: Any, w: Any, bias: Any, window: Any, activation: int, team_entry: int, threads: int, /
) -> Any: ...
def version() -> str: ...
def get_num_threads() -> int: ...
def set_num_threads(threads: int, /) -> None: ...

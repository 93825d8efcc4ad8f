"""Names for type annotations."""

from typing import Any, Literal, Protocol, TypeAlias

from numpy.typing import ArrayLike


class Tensor(Protocol):
    def __dlpack__(self) -> Any: ...


Operand: TypeAlias = ArrayLike | Tensor
Activation: TypeAlias = Literal["relu", "gelu", "gelu_tanh", "silu"]

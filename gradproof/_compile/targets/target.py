"""What the emitter needs to know about an array library."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Target:
    """Code is written with NumPy's names. A target lists where its library differs.

    In its text `$xp` stands for the library's module and `$special` for its special functions.
    """

    title: str
    xp: str  # the name that `imports["xp"]` binds
    imports: Mapping[str, str]  # the statement behind $xp, $special and any other module
    like: str  # the keywords that give a new array the type and the place of the array {0}
    helpers: str  # `_arrays`, `_is_definite`, with autograd `_differentiable`, and replacements
    spellings: Mapping[str, str] = field(default_factory=dict)  # templates, by operation
    astype: str = "astype"  # the method that gives an array another type
    call: str = "_computed"  # the helper through which each function is called
    takes_numbers: bool = True  # whether its functions accept Python numbers beside arrays
    has_softmax: bool = False  # whether `_softmax`, `_centred` and `_pulled` call fused kernels
    copies_transposes: bool = False  # whether `A.T @ v` copies A, so that `v @ A` is written
    blocks_for_cache: bool = False  # whether a loop over blocks of rows can be faster than none
    fuses: bool = False  # whether passes over the rows run in threads, and call kernels
    layer: str = ""  # the objective as the library's own kind of function with a backward pass
    layer_call: str = ""  # how a user calls that
    quiet: str | None = None  # a decorator that silences floating-point warnings

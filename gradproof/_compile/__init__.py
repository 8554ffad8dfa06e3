"""From expressions to stable, vectorised code for NumPy, JAX or PyTorch."""

from gradproof._compile.function import CompiledFunction, compile_function
from gradproof._compile.objective import Objective, compile_objective, export_module
from gradproof._compile.targets import target_names

__all__ = [
    "CompiledFunction",
    "Objective",
    "compile_function",
    "compile_objective",
    "export_module",
    "target_names",
]

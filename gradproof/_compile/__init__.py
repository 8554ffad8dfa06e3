"""From expressions to stable, vectorised code for NumPy, JAX or PyTorch.

Start at `function` or `objective`. Nothing is imported here, so that --help can list `targets`.
"""

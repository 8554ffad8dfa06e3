"""From the user's NumPy functions to expressions that mean the same at every size and value.

Whatever could make the two differ is refused, and the caller then falls back to testing.
"""

from gradproof.testing._tracing.trace import Trace, trace

__all__ = ["Trace", "trace"]

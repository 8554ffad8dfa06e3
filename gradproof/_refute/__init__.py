"""The search for counterexamples, in ball arithmetic. It shares no calculus with the kernel."""

from gradproof._refute.counterexample import Counterexample
from gradproof._refute.search import NotRefuted, refute

__all__ = ["Counterexample", "NotRefuted", "refute"]

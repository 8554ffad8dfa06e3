"""What went wrong in a refuted claim. A cause is stated only when the kernel proves it."""

from gradproof._checking.diagnosis.diagnose import Diagnosis, diagnose

__all__ = ["Diagnosis", "diagnose"]

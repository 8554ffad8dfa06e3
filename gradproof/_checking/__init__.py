"""Verdicts: the kernel and the refuter are both asked, and a refutation is explained."""

"""Derivatives as a textbook prints them. All of it is a proposal, which the kernel checks."""

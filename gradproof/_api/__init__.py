"""The public functions and classes, which `gradproof` re-exports."""

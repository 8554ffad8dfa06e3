"""One reading of a step, as a claim for the engine. `claims.read_step` makes it."""

"""One reading of a step, as a claim for the engine. `claims.read_step` makes it.

| Stage | Modules |
|---|---|
| What is taken from the document | `routes`, `outline`, `assumptions`, `noise` |
| The state of a reading, and the search for others | `context`, `sizes`, `choices` |
| From a tree to a value | `evaluate`, which calls a module for each kind of node |
| From values to a claim | `closing`, `optima`, `claims` |
"""

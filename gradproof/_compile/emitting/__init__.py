"""From array expressions to source text, for any target.

`blocks` adds the loops, `idioms` picks the calls, `statements` writes a body, `module` the rest.
"""

"""`python -m gradproof` is the `gradproof` command."""

from gradproof._cli import main

main()

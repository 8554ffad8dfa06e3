"""What a document says about its names, and what each of its statements does.

| Stage | Modules |
|---|---|
| The statements, and the habits of the notation | `passages`, `survey`, `names`, `prose` |
| What each statement does | `roles`, `declarations`, `definitions`, `directives` |
| What holds at a statement | `history` |
"""

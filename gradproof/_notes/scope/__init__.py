"""What a document says about its names, and what each of its statements does.

| Stage | Modules |
|---|---|
| The statements, and the words around them | `passages`, `survey`, `prose` |
| The habits of the notation | `names`, `superscripts`, `calls`, `standard` |
| Densities and laws | `probability`, `markov` |
| What each statement does | `roles`, `declarations`, `definitions`, `facts`, `directives` |
| What holds at a statement, and what is asked of it | `history`, `questions` |
"""

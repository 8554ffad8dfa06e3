"""One module for each output format, named after it.

Each has `render(document)`, which gives the files to write by their relative paths, the main one
last so that it never refers to a missing figure.
"""

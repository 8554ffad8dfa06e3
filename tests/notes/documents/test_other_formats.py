"""Notebooks, reStructuredText and encodings."""

import json

import docutils.core
import docutils.nodes
import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from gradproof._errors import InputError
from gradproof._notes.documents import Heading, parse_document, read_document

NOTEBOOK = new_notebook(
    cells=[
        new_markdown_cell('# "source": ["x"]\n$\\def\\w{w}$ $$a'),
        new_code_cell('print("$no = 1$")', metadata={"source": "$no$"}),
        new_markdown_cell("é\n\n$$\n\\w\n= b$$\n"),
        new_code_cell("%%latex\n\\begin{equation}c\\end{equation}"),
    ]
)


def test_a_notebook_gives_the_line_of_the_file_and_of_the_cell():
    text = nbformat.writes(NOTEBOOK)
    first, second = parse_document(text, "a.ipynb").formulas
    assert (first.latex, second.latex) == ("w\n= b", "c")
    line = first.line_at(2)
    assert (line.cell, line.in_cell) == (3, 5)
    assert text.splitlines()[line.number - 1].strip() == '"= b$$\\n"'
    assert second.lines[0][2:] == (4, 2)


def test_a_notebook_on_one_line_still_gives_cells():
    first, _ = parse_document(json.dumps(NOTEBOOK), "a.ipynb").formulas
    assert first.line_at(2)[1:] == (1, 3, 5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "a.ipynb:1: this is not a notebook"),
        ('{\n"cells": [\n<<<<<<< HEAD', "a.ipynb:3: this is not a notebook"),
        ('{"cells": [{"cell_type": "markdown", "source": "<!--gradproof:?-->"}]}', "in cell 1"),
        ("[]", "no list of cells"),
        ('{"cells": [1]}', "cell 1 has no text"),
        ('{"cells": [{"source": [1]}]}', "cell 1 has no text"),
        ('{"cells": [{"source": {"pieces": [1]}}]}', "cell 1 has no text"),
        pytest.param("[" * 100_000, "too deep", id="deep"),
    ],
)
def test_a_broken_notebook(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_document(text, "a.ipynb")


RST = r"""
Title
=====

Inline :math:`a = \frac{1}{2}`, `b`:math: and :math:`c +
d`, but not ``:math:`no``` or `no` or $5 and $6.

.. math:: e = f

.. math::
   :name: one

   g &= h \\
     &= i

   j

- An item::

      :math:`no`

  and :math:`k`.

  .. math::

     l

.. note::

   Inside :math:`m`.

.. code:: python

   x = ":math:`no`"

.. a comment :math:`no`

   :math:`no`

>>> ":math:`no`"

Part :math:`n`
--------------

.. default-role:: math

So `o`, see `this <https://example.org>`_.

.. [1] A footnote `p`.
"""


def test_restructured_text_agrees_with_docutils():
    tree = docutils.core.publish_doctree(RST, settings_overrides={"report_level": 5})
    kinds = docutils.nodes.math, docutils.nodes.math_block
    expected = [node.astext().split() for node in tree.findall(lambda n: isinstance(n, kinds))]
    document = parse_document(RST, "a.rst")
    assert len(expected) == 12
    assert [formula.latex.split() for formula in document.formulas] == expected
    assert [formula.line for formula in document.formulas[:6]] == [5, 5, 5, 8, 13, 16]
    assert [item.level for item in document.items if isinstance(item, Heading)] == [1, 2]


def test_sphinx_directives_and_includes(tmp_path):
    (tmp_path / "a.rst").write_text(".. include:: b.rst\n\n.. only:: html\n\n   :math:`\\w`")
    (tmp_path / "b.rst").write_text(".. math:: \\def\\w{w}\n\n.. include:: a.rst")
    document = read_document(tmp_path / "a.rst")
    assert [formula.latex for formula in document.formulas] == ["w"]
    assert "includes itself" in document.remarks[0].message


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_unicode_encodings_and_line_endings_change_nothing(tmp_path, encoding, newline):
    text = "# 标题\n\n$$\nθ = b\n$$\n```\n$no$\n```\n"
    (tmp_path / "a.md").write_bytes(text.replace("\n", newline).encode(encoding))
    document = read_document(tmp_path / "a.md")
    (formula,) = document.formulas
    assert (formula.latex, formula.line_at(0).number, document.remarks) == ("θ = b", 4, ())


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("La dérivée de la fonction de coût est égale à", "cp1252"),
        ("我们对损失函数求导，可以得到下面的结果，其中", "gbk"),
        (r"设 \{^_|\}\{^_|\}\{^_|\}", "gbk"),
        ("Производная функции потерь равна следующему", "cp1251"),
        ("損失関数を微分すると、次の式で表すことが可能", "shift_jis"),
    ],
)
def test_another_encoding_is_read_and_named_but_not_trusted(tmp_path, words, encoding):
    (tmp_path / "a.md").write_bytes(f"{words} $a = b$ {words} $a = ±b$".encode(encoding))
    document = read_document(tmp_path / "a.md")
    plain, doubtful = document.formulas
    assert (plain.latex, "encoding" in doubtful.problem) == ("a = b", True)
    assert "not UTF-8; it was read as" in document.remarks[0].message


def test_a_binary_file_is_refused(tmp_path):
    (tmp_path / "a.md").write_bytes(b"PK\x03\x04\0\0\0")
    with pytest.raises(InputError, match="not a text file"):
        read_document(tmp_path / "a.md")


GRID = """
+-----------------+---------------+
| :math:`a =      | .. math::     |
| |b|`            |               |
|                 |    c = d      |
+=================+===============+
| A wide cell with :math:`e = f`  |
+-----------------+---------------+

:math:`g`
"""


def test_each_cell_of_a_grid_table_is_read_by_itself():
    document = parse_document(GRID, "a.rst")
    found = [(" ".join(each.latex.split()), each.line) for each in document.formulas]
    assert found == [("a = |b|", 3), ("c = d", 5), ("e = f", 7), ("g", 10)]
    assert not document.remarks


SIMPLE = r"""
=============  ==============
Name           Formula
=============  ==============
:math:`a = b`  .. math::

                  c = d
square         .. math:: e = f
=============  ==============

:math:`g`
"""


def test_each_cell_of_a_simple_table_is_read_by_itself():
    document = parse_document(SIMPLE, "a.rst")
    found = [(each.latex, each.line) for each in document.formulas]
    assert found == [("a = b", 5), ("c = d", 7), ("e = f", 8), ("g", 11)]
    assert not document.remarks

from functools import cache

import pytest

from gradproof.testing import _search

_draws = cache(_search._from_hypothesis)


@pytest.fixture
def shared_draws(monkeypatch):
    """Equal declarations get equal points, so a module of many small cases draws them once."""
    monkeypatch.setattr(_search, "_from_hypothesis", _draws)

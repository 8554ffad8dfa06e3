"""What users stored with a release still opens, whole.

Commit d2024af wrote the pickles and `verdicts.json` in its folder. Never regenerate or edit them.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from typer.testing import CliRunner

from gradproof import InputError
from gradproof._cli.commands import app

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

STORED = Path(__file__).parent / "d2024af"


def loaded(name):
    return pickle.loads((STORED / name).read_bytes())


def test_models_predict_as_they_did_and_can_be_fitted_again():
    stored = loaded("models.pickle")
    X = stored["X"]
    assert len(stored["models"]) == 9
    for model, expected in zip(stored["models"], stored["predictions"], strict=True):
        assert_allclose(model.predict(X), expected, rtol=1e-12)
        assert "global optimum" in str(model.evidence_)
        assert clone(model).fit(X, expected).score(X, expected) > 0.8
        assert model.get_params().get("class_weight") is None
        assert repr(model) == repr(clone(model))
        assert model.fit(X, expected).score(X, expected) > 0.8
    a, b = X.T
    assert_allclose(stored["features"].transform(X).T, [a**0, a, b, a * a, a * b, b * b])


def test_sheet_models_keep_their_formulas_constants_and_labels():
    stored = loaded("sheets.pickle")
    assert len(stored["models"]) == 4
    for model, method, arrays, expected in stored["models"]:
        compare = assert_array_equal if expected.dtype.kind == "U" else assert_allclose
        compare(getattr(model, method)(stored["X"], **arrays), expected)
        assert model.get_params()["covariance"] == "sandwich"
        assert not hasattr(model, "standard_errors_")
        with pytest.raises(InputError, match="fit it again"):
            model.summary()


def test_boosting_losses_give_the_same_derivatives():
    y, f = np.array([[0, 1, 3], [0.5, -1, 2]])
    assert_allclose(loaded("models.pickle")["boosting"](y, f), [np.exp(f) - y, np.exp(f)])
    for loss, arguments, expected in loaded("sheets.pickle")["losses"]:
        assert_allclose(loss(*arguments), expected, rtol=1e-12)


def test_sheets_and_hints_get_the_same_verdicts(monkeypatch):
    monkeypatch.chdir(STORED)
    command = ["check", ".", "--hints", "plain.hints", "--json"]
    output = json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)
    assert output["errors"] == []
    verdicts = [
        [Path(each["file"]).name, each["line"], each["verdict"], each.get("on_purpose", False)]
        for each in output["claims"]
    ]
    assert sorted(verdicts) == sorted(json.loads((STORED / "verdicts.json").read_text()))

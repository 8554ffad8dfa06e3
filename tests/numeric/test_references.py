"""The experiments reach values that were found with exact arithmetic or with other solvers."""

import numpy as np
import pytest
from pytest import approx

from gradproof._api.topic.scripts import load_script

DIGITS = {"abs": 0.51e-8, "rel": 0}  # half a unit in the eighth decimal place


@pytest.fixture(scope="module")
def svm():
    return load_script("numeric", "svm")


def test_the_line():
    script = load_script("numeric", "least_squares")
    assert len(script.fits) == 3
    for fit in script.fits.values():
        assert fit.ravel() == approx([2.21509616, 3.77011339], **DIGITS)
    assert script.largest_rate == approx(0.48425503, **DIGITS)


def test_virginica_by_logistic_regression():
    script = load_script("numeric", "logistic")
    assert script.by_width == approx([-7.19470124, 4.33307927], **DIGITS)
    assert script.boundary == approx(1.66041302, **DIGITS)
    assert script.by_both == approx([-45.27234373, 5.75453231, 10.44669988], **DIGITS)


def test_the_three_species_by_softmax():
    expected = [
        [18.87514927, -4.58614584, -2.24129419],
        [6.38443609, 0.16068226, -2.15860150],
        [-25.25958536, 4.42546358, 4.39989569],
    ]
    np.testing.assert_allclose(load_script("numeric", "softmax").W, expected, 0, DIGITS["abs"])


def test_the_hard_margin(svm):
    assert [*svm.hard.w, svm.hard.b] == approx([22 / 17, 14 / 17, -322 / 85], abs=1e-11)
    assert list(svm.support) == [44, 98]


def test_the_soft_margin(svm):
    assert svm.soft[1].w == approx([1.1, 0.7], abs=1e-11)
    assert -3.33 <= svm.soft[1].b <= -3.23


def test_virginica_has_a_soft_margin_but_no_hard_one(svm):
    X, y = svm.iris.data[:, 2:], np.where(svm.iris.target == 2, 1.0, -1.0)
    fit = svm.train(X, y, C=1)
    assert [*fit.w, fit.b] == approx([179 / 82, 462 / 205, -59101 / 4100], abs=1e-9)
    with pytest.raises(ValueError, match="no boundary separates"):
        svm.train(X, y)

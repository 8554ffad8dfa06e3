import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing
from sklearn.pipeline import make_pipeline

from gradproof import InputError
from gradproof.models import LinearRegression, PolynomialFeatures
from tests.models.problems import no_warnings, theta_of

pytestmark = no_warnings


@pytest.mark.parametrize("include_bias", [True, False])
@pytest.mark.parametrize(("inputs", "degree"), [(1, 5), (2, 3), (3, 2), (4, 1), (4, 4)])
def test_matches_scikit_learn(inputs, degree, include_bias):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(5, inputs)), columns=[*"abcd"[:inputs]])
    ours, theirs = (
        kind(degree, include_bias=include_bias).fit(X)
        for kind in (PolynomialFeatures, preprocessing.PolynomialFeatures)
    )
    assert_allclose(ours.transform(X), theirs.transform(X))
    assert_array_equal(ours.powers_, theirs.powers_)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_the_quadratic():
    x = 4 * np.random.RandomState(42).rand(100, 1) - 2
    y = 8 + 2 * x[:, 0] - x[:, 0] ** 2 + np.random.RandomState(42).randn(100)
    model = make_pipeline(PolynomialFeatures(), LinearRegression()).fit(x, y)[-1]
    assert_allclose(theta_of(model), [7.96332948, 0, 2.09663123, -1.03929909], atol=5e-9, rtol=0)


@pytest.mark.parametrize(
    ("shape", "degree", "count"),
    [
        ((1, 100), 5, "96,560,646 polynomial"),
        ((1, 500), 500, r"about 10\^299"),
        ((1, 2), 10**12, "more than 1,000,000,000,000"),
        ((10_000, 30), 5, "324,632 polynomial features are 3,246,320,000"),
    ],
)
def test_too_many_features_are_refused_with_their_count(shape, degree, count):
    with pytest.raises(InputError, match=count):
        PolynomialFeatures(degree).fit_transform(np.ones(shape))


def test_a_new_degree_waits_for_the_next_fit():
    fitted = PolynomialFeatures(2).fit([[2]]).set_params(degree=1, include_bias=False)
    assert fitted.transform([[2]]).tolist() == [[1, 2, 4]]


def test_overflow_is_refused():
    with pytest.raises(InputError, match="overflows"):
        PolynomialFeatures(400).fit_transform([[1, 10]])

"""All monomials of the features, up to a degree."""

from __future__ import annotations

import math
from itertools import combinations_with_replacement, groupby
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from gradproof import _limits
from gradproof._errors import InputError
from gradproof.models._checks import as_input_errors, check_flag, check_integer, new_data
from gradproof.models._evidence import Array
from gradproof.models._losses import derivation
from gradproof.models._solvers.matrices import dense


class PolynomialFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The C(n + degree, n) monomials of n features, in scikit-learn's order.

    Too many are refused, with their count, before any is computed.
    """

    def __init__(self, degree: int = 2, *, include_bias: bool = True) -> None:
        self.degree = degree
        self.include_bias = include_bias

    def fit(self, X: Any, y: Any = None) -> Self:
        has_bias = check_flag("include_bias", self.include_bias)
        degree = check_integer("degree", self.degree, least=0 if has_bias else 1)
        with as_input_errors():
            width = validate_data(self, X).shape[1]
        if degree > _limits.POLYNOMIAL_FEATURES:
            raise InputError(_too_many(width, degree, f"more than {degree:,}"))
        script = derivation("polynomial_features")
        count = int(script.features.subs({script.n: width, script.d: degree})) - (not has_bias)
        if count > _limits.POLYNOMIAL_FEATURES:
            raise InputError(_too_many(width, degree, _written(count)))
        self.n_output_features_, self._degrees_ = count, range(int(not has_bias), degree + 1)
        return self

    def transform(self, X: Any) -> Array:
        X = dense(new_data(self, X, accept_sparse=False))
        if (entries := len(X) * self.n_output_features_) > _limits.POLYNOMIAL_ENTRIES:
            cause = f"{len(X):,} rows of {self.n_output_features_:,} polynomial features"
            raise InputError(
                f"{cause} are {entries:,} numbers; the limit is {_limits.POLYNOMIAL_ENTRIES:,}"
            )
        width, lowest, highest = X.shape[1], self._degrees_[0], self._degrees_[-1]
        out = np.ones((len(X), self.n_output_features_ + lowest), order="F")
        # The last degree's monomials in the features from j on lie between starts[j] and end.
        starts, end = [0] * width, 1
        with np.errstate(over="ignore", invalid="ignore"):
            for _ in range(highest):
                at = end
                for j, start in enumerate(starts):
                    starts[j] = at
                    np.multiply(out[:, start:end], X[:, j, None], out=out[:, at : at + end - start])
                    at += end - start
                end = at
        if not np.isfinite(out[:, starts]).all():
            raise InputError(f"a monomial of degree {highest} overflows; scale X first")
        return out[:, lowest:]

    @property
    def powers_(self) -> Array:
        """The exponent of each input in each output."""
        terms = self._monomials()
        return np.array([np.bincount(term, minlength=self.n_features_in_) for term in terms])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Names such as "x0^2 x1"."""
        check_is_fitted(self)
        with as_input_errors():
            names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)

        def written(term: Array) -> str:
            powers = ((names[j], len(list(run))) for j, run in groupby(term))
            return " ".join(f"{name}^{k}" if k > 1 else name for name, k in powers) or "1"

        return np.array([written(term) for term in self._monomials()], dtype=object)

    def _monomials(self) -> list[Array]:
        check_is_fitted(self)
        return [
            np.array(term, dtype=int)
            for degree in self._degrees_
            for term in combinations_with_replacement(range(self.n_features_in_), degree)
        ]


def _too_many(width: int, degree: int, count: str) -> str:
    cause = f"{width:,} inputs at degree {degree:,} give {count} polynomial features"
    return f"{cause}; the limit is {_limits.POLYNOMIAL_FEATURES:,}"


def _written(count: int) -> str:
    return f"{count:,}" if count < 10**40 else f"about 10^{math.log10(count):.0f}"

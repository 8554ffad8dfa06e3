"""The counts of polynomial features, against enumeration."""

from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from tests.properties.problems import SCRIPTS, examples


@examples(40)
@given(n=st.integers(1, 5), d=st.integers(0, 5))
def test_the_feature_counts_equal_enumeration(n, d):
    counting = SCRIPTS["polynomial_features"]
    degrees = [sum(powers) for powers in product(range(d + 1), repeat=n)]
    assert counting.features.subs({counting.n: n, counting.d: d}) == sum(k <= d for k in degrees)
    assert counting.monomials(n, d).doit() == degrees.count(d)

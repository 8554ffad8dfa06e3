from functools import wraps

import numpy as np
import pytest

from gradproof.testing import check_gradient, check_hessian
from tests.testing.losses import CASES


def check(case, derivative):
    return (check_gradient, check_hessian)[case.order - 1](
        case.loss, derivative, case.symbols, case.wrt
    )


@pytest.mark.parametrize("name", CASES)
def test_ordinary_code_is_proved(name):
    result = check(CASES[name], CASES[name].derivative)
    assert result.verdict == "proved", str(result)


@pytest.mark.parametrize("name", list(CASES)[::5])
def test_a_small_error_in_it_is_refuted_with_the_right_formula(name):
    case = CASES[name]
    result = check(case, wraps(case.derivative)(lambda **arrays: 1.001 * case.derivative(**arrays)))
    assert result.verdict == "refuted"
    assert result.correct
    example = result.counterexample
    assert np.allclose(example["right"], 1.001 * np.array(example["left"]), rtol=1e-5)

"""What every estimator owes to scikit-learn's users."""

import doctest
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, svm
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from gradproof import InputError, Sheet, models
from tests.models.problems import IRIS, PETALS, SPECIES, no_warnings

ROOT = Path(__file__).parents[2]
REGRESSORS = [models.LinearRegression(), models.Ridge(), models.Lasso(0.1), models.ElasticNet(0.1)]
CLASSIFIERS = [models.LogisticRegression(), models.SoftmaxRegression(), models.LinearSVM()]
SHEETS = [
    models.SheetModel(f"X: Real[m, n]\ny: {y}[m]\nw: Real[n]\nJ = {J}", fit_intercept=True)
    for y, J in [
        ("NonNegative", "mean(exp(X @ w) - y*(X @ w))"),
        ("Binary", "sum(softplus(X @ w) - y*(X @ w)) + w @ w"),
    ]
]


def each_of(estimators):
    return pytest.mark.parametrize("model", estimators, ids=lambda each: type(each).__name__)


@pytest.mark.filterwarnings("ignore")
@each_of([*REGRESSORS, *CLASSIFIERS, *SHEETS, models.PolynomialFeatures()])
def test_check_estimator(model):
    assert sum(result["status"] == "passed" for result in check_estimator(model)) > 40


@no_warnings
@each_of(CLASSIFIERS)
def test_a_grid_search_on_a_frame_with_string_labels(model):
    X, y = pd.DataFrame(PETALS, columns=["length", "width"]), pd.Series(IRIS.target_names[SPECIES])
    pipeline = make_pipeline(models.PolynomialFeatures(), StandardScaler(), model)
    grid = {f"{pipeline.steps[-1][0]}__C": [1e-5, 10]}
    search = GridSearchCV(pipeline.set_output(transform="pandas"), grid, cv=3).fit(X, y)
    assert search.best_score_ > 0.9
    assert search.predict(X[:1]).tolist() == ["setosa"]
    assert "length width" in search.best_estimator_[-1].feature_names_in_


@no_warnings
@each_of(CLASSIFIERS)
@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_of_weight_zero_keeps_its_place_and_is_never_predicted(model, absent):
    weights = 1.0 * (absent != SPECIES)
    fitted = clone(model).fit(PETALS, SPECIES, weights)
    assert fitted.classes_.tolist() == [0, 1, 2]
    assert absent not in fitted.predict(np.r_[PETALS, 1e6 * PETALS, -1e6 * PETALS])
    calibrated = CalibratedClassifierCV(model, cv=2).fit(PETALS, SPECIES, sample_weight=weights)
    assert calibrated.score(PETALS, SPECIES, weights) > 0.9
    with pytest.raises(InputError, match=f"only one class of positive weight, {absent}"):
        clone(model).fit(PETALS, SPECIES, 1 - weights)


@no_warnings
@each_of(CLASSIFIERS)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_class_of_weight_zero_is_the_limit_of_small_weights(model, fit_intercept):
    model = clone(model).set_params(fit_intercept=fit_intercept)
    zero, small = (
        clone(model).fit(PETALS, SPECIES, np.where(SPECIES, 1, each)) for each in (0, 1e-8)
    )
    assert_allclose(zero.coef_, small.coef_, atol=1e-4)


@no_warnings
@pytest.mark.parametrize("class_weight", ["balanced", {"virginica": 4}])
@pytest.mark.parametrize("weights", [None, 1.0 + np.arange(130) % 4 * SPECIES[:130]])
def test_class_weights_are_those_of_scikit_learn(class_weight, weights):
    X, y = PETALS[:130], IRIS.target_names[SPECIES[:130]]
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)
    ours, theirs = (
        each.set_params(class_weight=class_weight).fit(X, y, weights)
        for each in (models.LogisticRegression(), theirs)
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    if weights is None or class_weight != "balanced":  # SVC balances the counts of rows
        ours, theirs = (
            each.set_params(class_weight=class_weight).fit(
                X[50:], y[50:], None if weights is None else weights[50:]
            )
            for each in (models.LinearSVM(), svm.SVC(kernel="linear", tol=1e-9))
        )
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)


def test_a_class_weight_for_no_class_is_a_slip_unless_every_class_has_one():
    models.LinearSVM(class_weight={0: 1, 1: 2, 2: 3}).fit(PETALS[:100], SPECIES[:100])
    with pytest.raises(InputError, match=r"names '1', but the classes are \[0, 1, 2\]"):
        models.LinearSVM(class_weight={"1": 2}).fit(PETALS, SPECIES)
    with pytest.raises(InputError, match=r"class_weight\[1\] must be a finite number from 0"):
        models.LinearSVM(class_weight={1: -2}).fit(PETALS, SPECIES)


@no_warnings
@each_of(REGRESSORS)
def test_several_targets_are_fitted_one_by_one(model):
    together = clone(model).fit(PETALS, IRIS.data[:, :2])
    assert_allclose(together.coef_[1], clone(model).fit(PETALS, IRIS.data[:, 1]).coef_)
    assert together.predict(PETALS).shape == (150, 2)


@each_of(REGRESSORS)
def test_a_column_of_targets_gives_the_shapes_of_scikit_learn(model):
    def shapes(each):
        each.fit(PETALS, IRIS.data[:, :1])
        return each.coef_.shape, each.intercept_.shape, each.predict(PETALS).shape

    assert shapes(clone(model)) == shapes(getattr(linear_model, type(model).__name__)())


@no_warnings
@each_of(REGRESSORS + CLASSIFIERS)
@pytest.mark.parametrize("dtype", [np.float32, np.int8, object])
def test_the_type_of_the_input_does_not_matter(model, dtype):
    X = np.round(10 * PETALS)
    assert_allclose(
        *(clone(model).fit(each, SPECIES).coef_ for each in (X, X.astype(dtype))), atol=1e-12
    )


@each_of(REGRESSORS + CLASSIFIERS)
def test_bad_data_is_named(model):
    X = PETALS.copy()
    X[7, 1] = np.nan
    with pytest.raises(InputError, match="NaN, first in row 7 and column 1"):
        clone(model).fit(X, SPECIES)
    with pytest.raises(InputError, match="y contains NaN"):
        clone(model).fit(PETALS, X[:, 1])
    with pytest.raises(InputError, match="must not be negative"):
        clone(model).fit(PETALS, SPECIES, sample_weight=-1)
    with pytest.raises(InputError, match="sample_weight is too large"):
        clone(model).fit(PETALS, SPECIES, sample_weight=1e308)
    with pytest.raises(InputError, match="missing value"):
        clone(model).fit(PETALS[:3], pd.Series(["a", None, "b"], dtype="string"))
    with pytest.raises(InputError, match="dates"):
        clone(model).fit(pd.DataFrame({"x": 1.0, "t": pd.date_range("2020", periods=150)}), SPECIES)
    if is_classifier(model):
        with pytest.raises(InputError, match="only one class"):
            clone(model).fit(PETALS, 0 * SPECIES)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([1, None, 3], "NaN.* row 1"),
        (pd.array([1, 2, None], dtype="Int64"), "NaN.* row 2"),
        ([1, np.inf, 3], "infinity.* row 1"),
        (["a", "b", "c"], "must hold numbers"),
        (pd.date_range("2020", periods=3), "dates or durations"),
    ],
)
def test_an_error_about_a_frame_names_the_column(column, cause):
    good = pd.DataFrame({"age": [1.0, 2, 4], "city": [0.0, 1, 0]})
    bad, fitted = good.assign(city=column), models.Ridge().fit(good, good.age)
    for call in (
        lambda: fitted.predict(bad),
        lambda: models.Ridge().fit(bad, good.age),
        lambda: models.Ridge().fit(good, bad.city),
        lambda: models.Ridge().fit(good, good.age, sample_weight=bad.city),
    ):
        with pytest.raises(InputError, match=f"{cause} in column 'city'"):
            call()


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (models.Ridge(-1), "alpha"),
        (models.Ridge(solver="svd"), "solver"),
        (models.Ridge(fit_intercept="no"), "fit_intercept"),
        (models.Ridge(solver=models.GradientDescent(start="zero")), "start"),
        (models.Ridge(solver=models.GradientDescent(random_state=-1)), "random_state"),
        (models.Ridge(solver=models.GradientDescent(lambda: 0.1)), "rate"),
        (models.Ridge(solver=models.GradientDescent(lambda t, epoch: 0.1)), "rate"),
        (models.Ridge(solver=models.GradientDescent(lambda t: 1 / t)), "rate"),
        (models.Lasso(np.nan), "alpha"),
        (models.ElasticNet(1e308), "alpha"),
        (models.LogisticRegression(1e-320), "C"),
        (models.Lasso(0, max_iter=0), "max_iter"),
        (models.ElasticNet(l1_ratio=2), "l1_ratio"),
        (models.LogisticRegression(0), "C"),
        (models.LinearSVM(tol="small"), "tol"),
        (models.LinearSVM(class_weight="even"), "class_weight"),
        (models.LinearSVM(class_weight={0: 0, 1: 0, 2: 0}), "class_weight"),
        (models.PolynomialFeatures(1.5), "degree"),
    ],
)
def test_bad_parameters_are_named(model, name):
    with pytest.raises(InputError, match=f"^{name} (must|makes) "):
        model.fit(PETALS, SPECIES)


def test_a_second_fit_leaves_nothing_of_the_first():
    model = models.Ridge(solver=models.GradientDescent(epochs=1, tol=None)).fit(PETALS, SPECIES)
    assert not hasattr(model.set_params(solver="auto").fit(PETALS, SPECIES), "path_")


@each_of([models.Lasso(0.01), *CLASSIFIERS, SHEETS[0]])
def test_progress_is_shown_only_on_request(model, capsys):
    clone(model).fit(PETALS, SPECIES)
    assert capsys.readouterr() == ("", "")
    clone(model).set_params(verbose=True).fit(PETALS, SPECIES)
    assert "iteration 1: " in capsys.readouterr().err


def test_pickles_predict_in_a_new_process_without_compiled_code_or_sympy():
    fitted = [clone(model).fit(PETALS, SPECIES) for model in [*REGRESSORS, *CLASSIFIERS, SHEETS[0]]]
    stored = pickle.dumps((fitted, PETALS))
    script = (
        "import pickle, sys; fitted, X = pickle.load(sys.stdin.buffer);"
        "pickle.dump([each.predict(X) for each in fitted], sys.stdout.buffer);"
        "assert 'sympy' not in sys.modules"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=stored, capture_output=True, check=True, cwd=ROOT
    )
    assert b"import numpy" not in stored
    assert_array_equal(pickle.loads(done.stdout), [each.predict(PETALS) for each in fitted])


@pytest.mark.filterwarnings("ignore")
def test_a_pickle_names_nothing_private():
    descent = models.Ridge(solver=models.GradientDescent(epochs=1))
    from_sheet = clone(SHEETS[0]).set_params(sheet=Sheet(SHEETS[0].sheet))
    estimators = [*REGRESSORS, *CLASSIFIERS, descent, from_sheet, models.PolynomialFeatures()]
    stored = pickle.dumps([clone(each).fit(PETALS, SPECIES) for each in estimators], protocol=2)
    names = [name for op, name, _ in pickletools.genops(stored) if op.name == "GLOBAL"]
    modules = {name.split()[0] for name in names if name.startswith("gradproof")}
    assert modules == {"gradproof", "gradproof.models"}


@no_warnings
def test_the_examples_run():
    page = ROOT / "docs" / "models.md"
    outcome = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert outcome.attempted > 10
    assert outcome.failed == 0

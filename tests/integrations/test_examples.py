import doctest
import runpy
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


def run(name, *libraries):
    for library in libraries:
        pytest.importorskip(library, reason=f"the example needs {library}")
    return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_scipy_finds_the_sample_covariance():
    found = run("scipy_covariance.py")
    np.testing.assert_allclose(found["fit"]["S"], np.cov(found["X"].T, bias=True), rtol=1e-7)


def test_xgboost_resists_outliers():
    errors = run("xgboost_log_cosh.py", "xgboost")["errors"]
    assert errors["log-cosh"] < errors["squared"] / 5


def test_lightgbm_stops_early_near_the_truth():
    found = run("lightgbm_counts.py", "lightgbm")
    assert 10 < found["model"].best_iteration_ < 100
    assert found["error"] < 0.15


def test_a_fit_on_two_workers_equals_the_one_in_memory():
    found = run("dask_logistic.py", "distributed")
    assert abs(found["in_memory"]).min() > 0.5
    np.testing.assert_allclose(found["on_cluster"], found["in_memory"], rtol=1e-10)


def test_the_notebook_runs_and_shows_maths():
    for library in ("nbclient", "ipykernel"):
        pytest.importorskip(library, reason="needs the extra `jupyter`")
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(ROOT), timeout=300, startup_timeout=300)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    sheet, verdicts, derivation, steps, claim = (
        cell.outputs[-1].data["text/markdown"] for cell in cells
    )
    assert r"p = \sigma" in sheet
    assert verdicts.index("**refuted**") < verdicts.index("**proved**")
    assert r"X^{\top} (p - y)" in derivation
    assert steps.startswith("**1.**")
    assert claim.startswith("**refuted**")
    assert all("$$" in each for each in (sheet, verdicts, derivation, steps, claim))


def test_the_manual():
    for library in ("xgboost", "dask.array"):
        pytest.importorskip(library, reason=f"the page needs {library}")
    page = ROOT / "docs" / "integrations.md"
    outcome = doctest.testfile(
        str(page), module_relative=False, encoding="utf-8", optionflags=doctest.ELLIPSIS
    )
    assert outcome.attempted > 10
    assert outcome.failed == 0

import pytest
from typer.testing import CliRunner

from gradproof._cli.commands import app

LOGISTIC = """\
X: Real[m, n]
y: Binary[m]
w: Real[n]
p = sigmoid(X @ w)
J = -mean(y*log(p) + (1 - y)*log(1 - p))
"""


@pytest.fixture
def gradproof(tmp_path, monkeypatch):
    """Runs a command in this process, in a folder with a right and a wrong sheet."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loss.sheet").write_text(LOGISTIC)
    (tmp_path / "right.sheet").write_text(LOGISTIC + "assert grad(J, w) == X.T @ (p - y) / m\n")
    (tmp_path / "wrong.sheet").write_text(LOGISTIC + "assert grad(J, w) == X.T @ (y - p) / m\n")

    def run(*args, stdin=None):
        return CliRunner().invoke(app, list(map(str, args)), input=stdin, catch_exceptions=False)

    return run

import re
import subprocess
import sys
from pathlib import Path

import pytest
import sympy as sp

import gradproof as gp
from gradproof._api.topic.scripts import script_paths

x = sp.Symbol("x", real=True)


def test_a_topic_prints_each_verdict_and_passes(capsys):
    topic = gp.Topic("Squares")
    topic.claim("It factors.", x**2 - 1, (x - 1) * (x + 1))
    topic.mistake("Powers add up.", (x + 1) ** 2, x**2 + 1)
    topic.cite("Lagrange", "Four squares are enough.")
    topic.confirm("Nine is a square.", 3**2 == 9)
    topic.table(["Name", "Value"], [["third", 1 / 3]])
    topic.run()
    printed = capsys.readouterr().out
    verdicts = re.findall(r"^(proved|refuted|cited|measured) ", printed, re.MULTILINE)
    assert verdicts == ["proved", "refuted", "cited", "measured"]
    assert "Counterexample" in printed
    assert "0.33333333" in printed


@pytest.mark.parametrize(
    "state",
    [
        lambda topic: topic.claim("False.", x**2, x),
        lambda topic: topic.mistake("True.", x**2 >= 2 * x - 1),
        lambda topic: topic.confirm("False.", False),
    ],
)
def test_a_failed_check_fails_the_script(state, capsys):
    topic = gp.Topic("Wrong")
    state(topic)
    with pytest.raises(SystemExit, match="Failed checks: 1"):
        topic.run()
    assert "FAILED" in capsys.readouterr().out


def test_a_claim_that_sympy_has_already_settled_is_refused():
    with pytest.raises(gp.InputError, match="evaluate=False"):
        gp.Topic("Vacuous").claim("Squares are not negative.", x**2 >= 0)


def test_an_unknown_derivation_is_refused_with_the_known_ones():
    with pytest.raises(gp.InputError, match=r"it has .*least_squares"):
        gp.load_derivation("../numeric/svm")


@pytest.mark.parametrize("folder", ["derivations", "numeric"])
def test_scripts_use_only_the_public_api_and_run_when_started(folder):
    for path in script_paths(folder).values():
        source = path.read_text(encoding="utf-8")
        assert not re.search(r"\b(gradproof|gp|topic)\._", source), path
        assert source.endswith('if __name__ == "__main__":\n    topic.run()\n'), path


@pytest.mark.parametrize("folder", ["derivations", "numeric"])
def test_a_script_runs_alone_from_any_folder(folder, tmp_path):
    command = [sys.executable, script_paths(folder)["least_squares"]]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert re.search(rb"^(proved|measured) ", done.stdout, re.MULTILINE)


def test_the_example_in_the_manual_runs(capsys):
    manual = (Path(__file__).parents[2] / "docs" / "report.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(import.*?)```", manual, re.DOTALL)[0], {"__name__": "__main__"})
    assert "refuted   Mistake" in capsys.readouterr().out

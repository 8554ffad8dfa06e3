"""The wheel, installed outside the checkout."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_adds_one_import_name_and_writes_the_report(tmp_path):
    home, elsewhere = tmp_path / "env", tmp_path / "elsewhere"
    elsewhere.mkdir()
    venv.create(home)
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    scripts, packages = Path(paths["scripts"]), Path(paths["purelib"])

    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    pip = (sys.executable, "-m", "pip", "--python", scripts / "python")
    run(*pip, "install", "--no-deps", "--no-index", wheel, cwd=elsewhere)
    added = [path.name for path in packages.iterdir() if path.suffix != ".dist-info"]
    assert added == ["gradproof"]

    # Borrow the dependencies. A path given like this does not bring the editable install along.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    locate = "import gradproof; print(gradproof.__file__)"
    assert Path(run(scripts / "python", "-c", locate, cwd=elsewhere).strip()).is_relative_to(home)

    assert "reports" in run(scripts / "gradproof", "report", "--topic", "softmax", cwd=elsewhere)
    page = (elsewhere / "reports" / "index.html").read_text(encoding="utf-8")
    assert "<math" in page
    assert "softmax" in page.lower()

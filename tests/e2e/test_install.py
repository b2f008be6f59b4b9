"""Installs into a clean environment outside the checkout, as the README says."""

import subprocess
import sys

import pytest

from capmox_py import __version__
from tests.e2e.image import PROJECT
from tests.lab.running import clean_env


def call(folder, *command):
    return subprocess.run(command, cwd=folder, env=clean_env(), capture_output=True, text=True, timeout=900)


def install(folder, requirement):
    result = call(folder, "venv/bin/pip", "install", "--constraint", PROJECT / "constraints.txt", requirement)
    assert result.returncode == 0, result.stderr


@pytest.fixture(params=["wheel", "git"])
def source(request, tmp_path):
    """A git URL installs the last commit, and a wheel the working tree."""
    if request.param == "git":
        return f"git+file://localhost{PROJECT}"  # older pips refuse a URL without a host
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, PROJECT], check=True)
    return next(tmp_path.glob("*.whl")).as_uri()


def test_the_demo_says_how_to_get_the_lab_extra_and_works_with_it(source, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    install(tmp_path, f"capmox-py @ {source}")
    assert call(tmp_path, "venv/bin/capmox-py", "--version").stdout == f"capmox-py {__version__}\n"
    for command in (["demo"], ["lab", "--state-dir", "lab"], ["hosts", "--simulate", "lab.yaml"]):
        result = call(tmp_path, "venv/bin/capmox-py", *command)
        assert (result.returncode, "pip install '.[lab]'" in result.stderr) == (2, True)

    install(tmp_path, f"capmox-py[lab] @ {source}")
    result = call(tmp_path, "venv/bin/capmox-py", "demo")
    assert result.returncode == 0, result.stderr
    assert "No VM, disk or ISO is left" in result.stdout

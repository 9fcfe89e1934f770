"""The package as users get it: from a wheel or a git URL, with no extras, far from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import ROOT

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")


def run(*command, cwd, status=0):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ended = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert ended.returncode == status, ended.stdout + ended.stderr
    return ended.stdout + ended.stderr


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """A clean environment, and a repository of the working tree as it stands."""
    place = tmp_path_factory.mktemp("installation")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if os.path.lexists(ROOT / name):
            (place / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, place / "source" / name, follow_symlinks=False)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "."],
    ):
        run("git", *command, cwd=place / "source")
    run(sys.executable, "-m", "venv", "clean", cwd=place)
    return place


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_trains_predicts_and_reports_once_installed(place, tmp_path, origin):
    pip, tercet = place / "clean/bin/pip", place / "clean/bin/tercet"
    requirement = f"git+{(place / 'source').as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", "source", cwd=place)  # by way of the sdist
        requirement = next((place / "dist").glob("*.whl"))
        names = zipfile.ZipFile(requirement).namelist()
        assert "tercet/py.typed" in names and any(name.endswith("LICENSE") for name in names)
        assert all(name.startswith("tercet") for name in names)
    run(pip, "uninstall", "--yes", "tercet", cwd=place)
    run(pip, "install", "--no-compile", "--constraint", ROOT / "requirements/run.txt", requirement, cwd=place)

    (tmp_path / "conf").mkdir()
    for own in ("conf/config.yaml", "conf/__init__.py", "trainers.py", "data_modules.py"):
        (tmp_path / own).write_text("raise SystemExit('the user has a file of this name')")
    run(place / "clean/bin/python", "-m", "tercet", "train", "experiment=boston_rooms", "out=run", cwd=tmp_path)
    assert (tmp_path / "run/report.html").stat().st_size > 10_000
    assert "19.942" in run(tercet, "predict", "run", "--row", "RM=6", cwd=tmp_path)
    assert 'pip install ".[torch]"' in run(tercet, "train", "backend=torch", cwd=tmp_path, status=2)

import json
import subprocess
import sys

import pytest

from pages import Page, page_of
from support import mixed_table
from tercet.report import try_report


def test_the_report_is_written_again_after_the_data_has_gone(cli, train):
    run = train(mixed_table(), "data.features=[a]")
    first = page_of(run).source
    run.path.with_suffix(".csv").unlink()
    (run.path / "report.html").unlink()
    assert cli("report", run.path).out.strip() == str(run.path / "report.html")
    assert Page(run.path / "report.html").source == first
    assert len(list(run.path.glob("*.pictures"))) == 1


@pytest.mark.parametrize("name", ["result.json", "config.yaml", "history.csv", "sample.safetensors"])
def test_a_damaged_folder_is_refused(cli, train, name):
    run = train("data=line")
    (run.path / name).write_text(json.dumps({"format": 1, "kind": "run", "status": "finished"}))
    assert "is damaged" in cli("report", run.path, status=2).err


def test_a_failure_to_draw_never_loses_the_run(cli, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("no\ncanvas")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", fail)
    ended = cli("train", "data=line", "out=run")
    assert "rmse" in ended.out and "could not be drawn. RuntimeError: no canvas. This is a bug" in ended.err
    assert (tmp_path / "run/model/model.json").exists() and not (tmp_path / "run/report.html").exists()
    assert try_report(tmp_path / "run")[0] is None


def test_matplotlib_is_imported_only_to_draw_and_may_be_broken(tmp_path):
    program = """if True:
        import sys, tercet.report
        from tercet.cli import main
        assert main(["train", "data=line", "report=false", "out=first"]) == 0 and "matplotlib" not in sys.modules
        sys.modules["matplotlib"] = None
        assert main(["train", "data=line", "out=second"]) == 0
    """
    process = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    assert "could not be drawn (ModuleNotFoundError" in process.stderr

"""Against the real TensorBoard, on loopback."""

import html
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
import pytest

import tercet
from browser import chromium_tab
from support import mixed_table, wait_until
from tercet.cli import main
from tercet.runs.board import RANK, RANKING_SCORE, SORTS_LAST
from tercet.storage.config_file import saved_config

TARGET = "<script>alert(1)</script> $x^$ *평균*"
RUNS = {
    "linear": ["experiment=boston_rooms"],
    "exact": ["data=line", "optimizer=exact", "report=false"],
    "날씨": ["table.csv", "--target", TARGET, "model=mlp", "trainer.epochs=3"],
    "sweep": ["-m", "model=mlp", "optimizer.lr=0.001,0.01", "data.degree=1,2", "trainer.epochs=5", "report=false"],
    "folds": ["-m", "model.l2=1,0.01", "trainer.folds=3", "trainer.monitor=r2", "report=false"],
}
TRIALS = {
    "sweep": ["0/lr=0.001 degree=1", "1/lr=0.001 degree=2", "2/lr=0.01 degree=1", "3/lr=0.01 degree=2"],
    "folds": ["0/l2=1", "1/l2=0.01"],
}
NAMES = {"linear", "exact", "날씨", *(f"{sweep}/{trial}" for sweep in TRIALS for trial in TRIALS[sweep])}
# TensorBoard does not need TensorFlow, which would take it seconds to load.
SERVER = "import sys; sys.modules['tensorflow'] = None; from tensorboard.main import run_main; run_main()"


class Board:
    def __init__(self, folder, address):
        self.folder, self.address = folder, address

    def read(self, route, **query):
        with build_opener(ProxyHandler({})).open(f"{self.address}data/{route}?{urlencode(query)}") as response:
            return response.read()

    def get(self, route, **query):
        return json.loads(self.read(route, **query))

    def folder_of(self, run):
        return self.folder.joinpath(*run.split("/")[:2])

    def result(self, run):
        return json.loads((self.folder_of(run) / "result.json").read_text())

    def images(self, run, tag):
        return self.get("plugin/images/images", run=run, tag=f"report/{tag}")

    def columns(self):
        return self.get("plugin/hparams/experiment", request=json.dumps({"experimentName": ""}))

    def rows(self):
        """Those of the runs that have succeeded, by the run's name."""
        request = {"experimentName": "", "allowedStatuses": ["STATUS_SUCCESS"], "sliceSize": 100}
        groups = self.get("plugin/hparams/session_groups", request=json.dumps(request)).get("sessionGroups", ())
        for group in groups:
            group["metrics"] = {metric["name"]["tag"]: metric["value"] for metric in group["metricValues"]}
        return {group["sessions"][0]["name"]: group for group in groups}


@contextmanager
def serving(folder, home, n_runs):
    command = [sys.executable, "-c", SERVER, "--logdir", folder, "--host", "127.0.0.1", "--port", "0"]
    with (log := home / "log").open("w") as stream:
        server = subprocess.Popen(
            [*command, "--reload_interval", "1"], stderr=stream, env=os.environ | {"TMPDIR": str(home)}
        )
    try:
        wait_until(lambda: "http://127.0.0.1" in log.read_text() or server.poll() is not None)
        board = Board(folder, re.findall(r"http://127\.0\.0\.1:\d+/", log.read_text())[0])
        wait_until(lambda: sum(RANK in row["metrics"] for row in board.rows().values()) == n_runs)
        yield board
    finally:
        server.terminate()
        server.wait()


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    home = tmp_path_factory.mktemp("board")
    mixed_table(n_classes=2).rename(columns={"y": TARGET}).to_csv(home / "table.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        for name, words in RUNS.items():
            assert main(["train", *words, f"out=runs/{name}"]) == 0
        assert main(["report", "runs/linear"]) == 0
        assert main(["resume", "runs/날씨", "trainer.epochs=6"]) == 0
    with serving(home / "runs", home, len(NAMES)) as board:
        wait_until(lambda: len(board.get("plugin/images/tags")) > 1)
        yield board


def test_each_run_is_listed_once_and_its_curve_ends_at_the_saved_model(board):
    assert set(board.get("runs")) == NAMES
    for run in NAMES:
        result = board.result(run)
        _, steps, losses = zip(*board.get("plugin/scalars/scalars", run=run, tag="loss/train"), strict=True)
        assert list(steps) == list(range(1, len(steps) + 1)) and len(steps) - result["epochs"] in (0, 1)
        assert losses[-1] == pytest.approx(result["metrics"]["train"]["loss"], rel=1e-3)


def test_the_pictures_are_there_once_and_the_weights_have_histograms(board):
    tags = board.get("plugin/images/tags")
    assert {"report/line", "report/loss_curve", "report/residuals"} <= tags["linear"].keys()
    assert {"report/confusion_matrix", "report/roc", "report/calibration"} <= tags["날씨"].keys()
    [image] = board.images("linear", "line")
    assert board.read("plugin/images/individualImage", blob_key=image["query"].partition("=")[2])[1:4] == b"PNG"
    (_, first, _), *_, (_, last, buckets) = board.get("plugin/histograms/histograms", run="날씨", tag="weights/bias0")
    assert (first, last) == (1, 6)  # from before the resume, and after it
    assert sum(count for *_, count in buckets) == saved_config(board.folder / "날씨")["model.hidden"][0]


def test_the_config_is_shown_as_text_and_follows_a_resume(board):
    [entry] = board.get("plugin/text/text", run="날씨", tag="config")
    assert "<script" not in entry["text"] and TARGET in html.unescape(entry["text"])
    assert "epochs: 6" in entry["text"] and board.rows()["날씨"]["hparams"]["trainer.epochs"] == 6


def test_hparams_has_every_column_and_metric_of_every_run(board):
    columns, rows = {column["name"] for column in board.columns()["hparamInfos"]}, board.rows()
    assert rows.keys() == NAMES
    assert {"optimizer.lr", "model.hidden", "seed", f"{SORTS_LAST}data.target"} <= columns
    for run, row in rows.items():
        result = board.result(run)
        assert row["hparams"].keys() == columns
        settings = {name.removeprefix(SORTS_LAST): value for name, value in row["hparams"].items()}
        auto = {} if run.startswith("folds") else result["auto"]  # HParams has the first fold's
        for key, value in (saved_config(board.folder_of(run)) | auto).items():
            if key in settings and type(value) in (int, float, str) and value != "auto":
                assert settings[key] == value
        for part, metrics in result["metrics"].items():
            for name in metrics.keys() - {"sse"}:
                assert row["metrics"][f"score/{part}_{name}"] == pytest.approx(metrics[name])


@pytest.mark.parametrize("sweep", TRIALS)
def test_trials_have_the_score_and_the_rank_of_the_report(board, sweep):
    result, rows = board.result(sweep), board.rows()
    for rank, trial in enumerate(result["trials"], 1):
        shown = rows[f"{sweep}/{TRIALS[sweep][trial['trial']]}"]["metrics"]
        assert (shown[RANK], shown[RANKING_SCORE]) == (rank, pytest.approx(trial[result["ranked_by"]]))
        assert shown["score/folds_loss" if sweep == "folds" else "score/valid_loss"] == pytest.approx(
            trial["valid_loss"]
        )


def test_a_sweep_alone_shows_its_varied_settings_first(board, tmp_path):
    with serving(board.folder / "sweep", tmp_path, 4) as alone:
        columns = alone.columns()
    assert [column["name"] for column in columns["hparamInfos"][:2]] == ["optimizer.lr", f"{SORTS_LAST}data.degree"]
    assert columns["metricInfos"][0]["name"]["tag"] == RANKING_SCORE


def test_precision_and_recall_are_those_of_the_test_rows(board):
    from sklearn.metrics import precision_score, recall_score

    rows = pd.read_csv(board.folder / "날씨/predictions.csv").query("split == 'test'")
    name = tercet.load(board.folder / "날씨").positive
    assert list(board.get("plugin/pr_curves/tags")["날씨"]) == [f"{TARGET}/{name}"]
    [curve] = board.get("plugin/pr_curves/pr_curves", run="날씨", tag=f"{TARGET}/{name}")["날씨"]
    half = int(np.searchsorted(curve["thresholds"], 0.5))
    assert curve["precision"][half] == pytest.approx(precision_score(rows.actual, rows.prediction, pos_label=name))
    assert curve["recall"][half] == pytest.approx(recall_score(rows.actual, rows.prediction, pos_label=name))


def test_what_a_person_sees_without_touching_a_checkbox(board):
    with chromium_tab(board.address, 1920, 1080) as tab:
        tab.set_default_timeout(120_000)
        tab.goto(f"{board.address}#timeseries")
        assert "loss/train" in tab.locator("scalar-card .heading").first.inner_text().replace("\n", "")
        tab.get_by_text("sweep/2/lr=0.01 degree=1").first.wait_for()
        tab.goto(f"{board.address}#hparams")
        tab.get_by_text(re.compile("^날씨 ·")).wait_for()
        headers = [text.strip() for text in tab.locator(".table-header").all_inner_texts()]
        assert {"optimizer.lr", "model.l2", RANKING_SCORE, RANK} <= set(headers)
        assert tab.locator(".table-header", has_text=RANKING_SCORE).bounding_box()["x"] < 1700
        assert tab.get_by_text(re.compile("^#1 l2=0.01 · folds")).is_visible()
        tab.get_by_text("Parallel Coordinates View").click()
        tab.locator("g.foreground path").first.wait_for(state="attached")
        assert tab.locator("g.foreground path").count() == len(NAMES)
        tab.goto(f"{board.address}#pr_curves")
        tab.get_by_text("날씨 is at").first.wait_for()


def test_a_report_written_later_reaches_a_board_that_is_running(board):
    assert main(["report", str(board.folder / "exact")]) == 0
    wait_until(lambda: "report/line" in board.get("plugin/images/tags").get("exact", ()))
    [first] = board.images("exact", "line")
    assert main(["report", str(board.folder / "exact")]) == 0
    wait_until(lambda: board.images("exact", "line")[-1]["wall_time"] > first["wall_time"])
    assert len(board.images("exact", "line")) == 1 and set(board.get("runs")) == NAMES

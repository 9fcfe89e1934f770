"""Against the real TensorBoard, on loopback."""

import html
import json
import os
import re
import subprocess
import sys
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from support import mixed_table, wait_until
from tercet.cli import main
from tercet.storage.config_file import saved_config

TARGET = "<script>alert(1)</script> $x^$ *평균*"
RUNS = {
    "linear": ["experiment=boston_rooms"],
    "exact": ["data=line", "optimizer=exact", "report=false"],
    "classes": ["table.csv", "--target", TARGET, "model=mlp", "trainer.epochs=3"],
    "sweep": ["-m", "optimizer.lr=0.01,0.1", "trainer.epochs=5"],
}
NAMES = {"linear", "exact", "classes", "sweep/0", "sweep/1"}


class Board:
    def __init__(self, folder, address):
        self.folder, self._address = folder, address

    def read(self, route, **query):
        with build_opener(ProxyHandler({})).open(f"{self._address}data/{route}?{urlencode(query)}") as response:
            return response.read()

    def get(self, route, **query):
        return json.loads(self.read(route, **query))

    def result(self, run):
        return json.loads((self.folder / run / "result.json").read_text())

    def images(self, run, tag):
        return self.get("plugin/images/images", run=run, tag=f"report/{tag}")


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    home = tmp_path_factory.mktemp("board")
    mixed_table(n_classes=2).rename(columns={"y": TARGET}).to_csv(home / "table.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        for name, words in RUNS.items():
            assert main(["train", *words, f"out=runs/{name}"]) == 0
        assert main(["report", "runs/linear"]) == 0
    log = home / "log"
    command = [
        sys.executable,
        "-m",
        "tensorboard.main",
        "--logdir",
        home / "runs",
        "--host",
        "127.0.0.1",
        "--port",
        "0",
    ]
    with log.open("w") as stream:
        server = subprocess.Popen(
            [*command, "--reload_interval", "1"], stderr=stream, env=os.environ | {"TMPDIR": str(home)}
        )
    try:
        wait_until(lambda: "http://127.0.0.1" in log.read_text() or server.poll() is not None)
        board = Board(home / "runs", re.findall(r"http://127\.0\.0\.1:\d+/", log.read_text())[0])
        wait_until(
            lambda: board.get("plugin/scalars/tags").keys() >= NAMES and len(board.get("plugin/images/tags")) > 1
        )
        yield board
    finally:
        server.terminate()
        server.wait()


def test_each_run_is_listed_once_with_every_epoch(board):
    assert set(board.get("runs")) == NAMES
    for run in NAMES - {"exact"}:
        points = board.get("plugin/scalars/scalars", run=run, tag="loss/train")
        assert [step for _, step, _ in points] == list(range(1, board.result(run)["epochs"] + 1))


def test_the_pictures_are_there_once_and_the_weights_have_histograms(board):
    tags = board.get("plugin/images/tags")
    assert {"report/line", "report/loss_curve", "report/residuals"} <= tags["linear"].keys()
    assert {"report/confusion_matrix", "report/roc", "report/calibration"} <= tags["classes"].keys()
    [image] = board.images("linear", "line")
    assert board.read("plugin/images/individualImage", blob_key=image["query"].partition("=")[2])[1:4] == b"PNG"
    *_, (_, step, buckets) = board.get("plugin/histograms/histograms", run="classes", tag="weights/bias0")
    assert (
        step == 3 and sum(count for *_, count in buckets) == saved_config(board.folder / "classes")["model.hidden"][0]
    )


def test_the_config_is_shown_as_text(board):
    [entry] = board.get("plugin/text/text", run="classes", tag="config")
    assert "<script" not in entry["text"] and TARGET in html.unescape(entry["text"])


def test_hparams_has_every_column_and_metric_of_every_run(board):
    experiment = board.get("plugin/hparams/experiment", request=json.dumps({"experimentName": ""}))
    request = {"experimentName": "", "allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 100}
    groups = board.get("plugin/hparams/session_groups", request=json.dumps(request))["sessionGroups"]
    columns = {column["name"] for column in experiment["hparamInfos"]}
    assert {group["name"] for group in groups} == NAMES
    assert {"optimizer.lr", "model.hidden", "data.target", "seed"} <= columns
    for group in groups:
        result = board.result(group["name"])
        assert group["hparams"].keys() == columns
        for key, value in (saved_config(board.folder / group["name"]) | result["auto"]).items():
            if key in columns and type(value) in (int, float, str):
                assert group["hparams"][key] == value
        shown = {metric["name"]["tag"].partition("/")[2]: metric["value"] for metric in group["metricValues"]}
        for part, metrics in result["metrics"].items():
            for name in metrics.keys() - {"sse"}:
                assert shown[f"{part}_{name}"] == pytest.approx(metrics[name])


def test_a_report_written_later_reaches_a_board_that_is_running(board):
    assert main(["report", str(board.folder / "exact")]) == 0
    wait_until(lambda: "report/line" in board.get("plugin/images/tags").get("exact", ()))
    [first] = board.images("exact", "line")
    assert main(["report", str(board.folder / "exact")]) == 0
    wait_until(lambda: board.images("exact", "line")[-1]["wall_time"] > first["wall_time"])
    assert len(board.images("exact", "line")) == 1 and set(board.get("runs")) == NAMES

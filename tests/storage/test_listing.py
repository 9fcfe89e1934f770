import json
import shutil
from pathlib import Path

import pytest

import tercet
from support import ROOT, mixed_table
from tercet.storage.config_file import saved_config
from tercet.storage.config_sections import config_by_sections
from tercet.storage.folder import locked


@pytest.fixture
def runs(cli):
    mixed_table(n_classes=2).rename(columns={"y": "등급\x1b[2J"}).to_csv("날씨.csv", index=False)
    for name, words in {
        "a": ["optimizer.lr=0.01", "trainer.epochs=2"],
        "b": ["optimizer.lr=0.1"],
        "deep/c": ["날씨.csv", "--target", "등급\x1b[2J"],
        "sweep": ["-m", "model.l2=10,0.01"],
    }.items():
        cli("train", *words, "report=false", f"out=runs/{name}")
    return lambda *words: {Path(row["folder"]).name: row for row in json.loads(cli("runs", *words, "--json").out)}


def test_each_has_its_facts_its_score_and_the_settings_that_differ(cli, runs):
    rows = runs()
    assert rows.keys() == {"a", "b", "c", "sweep"}
    for name, folder, metric in [("a", "a", "rmse"), ("c", "deep/c", "accuracy"), ("sweep", "sweep/1", "rmse")]:
        result = tercet.open_run(f"runs/{folder}").result
        assert rows[name]["score"] == result["metrics"]["test"][metric]
        assert rows[name]["baseline"] == result["baseline"]["metrics"][metric]
    assert [rows["c"][key] for key in ("table", "model", "backend", "status")] == [
        "날씨.csv",
        "linear",
        "numpy",
        "finished",
    ]
    assert (rows["a"]["optimizer.lr"], rows["sweep"]["model.l2"], rows["sweep"]["trials"]) == (0.01, 0.01, 2)
    assert "seed" not in rows["a"]
    out = cli("runs").out
    assert len(out.splitlines()) == 5 and "optimizer.lr=0.01 trainer.epochs=2" in out and "\x1b" not in out
    frame = tercet.list_runs()
    assert list(frame.score) == [row["score"] for row in rows.values()] and frame.when.dtype.kind == "M"


def test_sorting_and_the_folder_of_a_sweep_or_of_one_run(cli, runs):
    assert list(runs("--sort", "optimizer.lr"))[:2] == ["a", "b"]
    by_score = [row["score"] for row in runs("--sort", "score").values() if row["metric"] == "rmse"]
    assert by_score == sorted(by_score)
    assert "optimizer.lr" in cli("runs", "--sort", "lr", status=2).err
    assert [row["model.l2"] for row in runs("runs/sweep").values()] == [10, 0.01]
    assert list(runs("runs/a")) == ["a"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("result.json", None),
        ("result.json", "[]"),
        ("result.json", '{"format": 1, "kind": "run", "status": "finished", "baseline": 3}'),
        ("config.yaml", None),
        ("config.yaml", "data: [\n"),
    ],
)
def test_a_damaged_run_is_shown_as_such(cli, name, content):
    for out in "ab":
        cli("train", "data=line", "report=false", f"out=runs/{out}")
    file = Path("runs/a", name)
    file.write_text(content) if content else file.unlink()
    frame = tercet.list_runs(sort="folder")
    assert list(frame.status) == ["damaged", "finished"] and name in frame.error[0] and name in cli("runs").out


def test_a_running_run_is_told_from_a_killed_one(train):
    sweep = train("-m", "seed=0,1", "trainer.epochs=1")
    (sweep.path / "1/result.json").write_text('{"format": 1, "kind": "run", "status": "running"}')
    with locked(sweep.path):
        assert list(tercet.list_runs(sweep.path, "folder").status) == ["finished", "running"]
    assert list(tercet.list_runs(sweep.path, "folder").status) == ["finished", "killed"]


def test_a_missing_folder_an_empty_one_and_one_of_format_1(cli):
    assert "does not exist" in cli("runs", status=2).err
    Path("runs/notes").mkdir(parents=True)
    Path("runs/notes/loop").symlink_to("..")
    assert "no runs" in cli("runs").err and tercet.list_runs().empty
    shutil.copytree(ROOT / "tests/format1/search", "runs/search")
    assert tercet.list_runs()[["kind", "status"]].to_numpy().tolist() == [["search", "finished"]]


def test_a_config_reads_the_same_by_its_sections(train):
    run = train(
        mixed_table().rename(columns={"c": "1e3"}), "model=mlp", "trainer.epochs=1", "data.features=['1e3',kind]"
    )
    config = run.path / "config.yaml"
    described = "description: 'x\n\n    y: z'"
    config.write_text(config.read_text().replace("description: null", described))
    assert config_by_sections(run.path) == saved_config(run.path)


def test_a_lone_model_shows_only_what_was_set_and_a_quantile_its_own_score(train, cli):
    train("model.loss=quantile"), train("model=mlp", "trainer.epochs=1")
    linear, network = cli("runs", ".", "--sort", "model").out.splitlines()[1:]
    assert "test pinball" in linear and linear.endswith("run0    model.loss=quantile")
    assert "test rmse" in network and network.endswith("run1    trainer.epochs=1")

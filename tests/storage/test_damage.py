"""Whatever happens to a saved file, a command gives the right result or names the file."""

import json
import shutil
from pathlib import Path

import numpy as np
import optuna
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from optuna.storages.journal import JournalFileBackend, JournalStorage

import tercet
from support import ROOT, mixed_table, text_table
from tercet.cli import main

FORMAT_1 = ROOT / "tests" / "format1"
DAMAGES = {
    "deleted": None,
    "emptied": lambda content: b"",
    "halved": lambda content: content[: len(content) // 2],
    "cut after a line": lambda content: content[: content.rfind(b"\n", 0, len(content) // 2) + 1],
    "replaced": lambda content: b"{}\n",
}
VALUES = st.sampled_from([None, -1, 1.5, "x", [], {}, [[1]], 10**30])
quick = settings(max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    mixed_table(60).to_csv(table := folder / "table.csv", index=False)
    tercet.train(table, "y", ["report=false"], out=folder / "run")
    tercet.sweep(table, "y", ["model.l2=0,1", "report=false"], out=folder / "sweep")
    tercet.tune(table, "y", ["tune.trials=3", "report=false"], out=folder / "search")
    return folder


@pytest.fixture(scope="module")
def blended(tmp_path_factory):
    """A folder with a table, and the run of a model with effects and trees."""
    folder = tmp_path_factory.mktemp("blended")
    text_table().to_csv(table := folder / "table.csv", index=False)
    small = ["model=ensemble", "model.members=2", "model.hidden=[4]", "trainer.epochs=2", "report=false"]
    tercet.train(table, "y", small, out=folder / "run")
    description = (folder / "run/model/model.json").read_text()
    assert all(f'"{kind}"' in description for kind in ("word_term", "level_term", "forest"))
    return folder, tercet.load(folder / "run").predict(table)


def fresh_copy(folder):
    shutil.rmtree("copy", ignore_errors=True)
    return shutil.copytree(folder, Path("copy"))


def harm(file, damage):
    file.write_bytes(DAMAGES[damage](file.read_bytes())) if DAMAGES[damage] else file.unlink()


def change_one_value(file, random, value):
    node = content = json.loads(file.read_text())
    while True:
        key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key]) or random.random() < 0.2:
            break
        node = node[key]
    node[key] = value
    file.write_text(json.dumps(content))


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("kind", ["run", "sweep", "search"])
def test_resume_repairs_any_file_or_names_it(saved, cli, capfd, kind, damage):
    right = cli("predict", saved / kind, saved / "table.csv").out
    for file in (saved / kind).glob("**/*.*" if kind == "run" else "*.*"):
        harm(fresh_copy(saved / kind) / file.relative_to(saved / kind), damage)
        status, message = main(["resume", "copy"]), capfd.readouterr().err
        if status:
            assert status == 2 and file.name in message and message.count("\n") == 1
        else:
            assert cli("predict", "copy", saved / "table.csv").out == right


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_new_run_never_starts_from_part_of_a_config(saved, cli, damage):
    harm(fresh_copy(saved / "run") / "config.yaml", damage)
    assert "config.yaml" in cli("train", "--from", "copy", status=2).err


def test_a_sweep_writes_its_lost_result_again(saved, cli):
    harm(fresh_copy(saved / "sweep") / "result.json", "deleted")
    assert "tercet resume copy" in cli("predict", "copy", saved / "table.csv", status=2).err
    cli("resume", "copy")
    assert tercet.open_run("copy").trials.equals(tercet.open_run(saved / "sweep").trials)


def test_a_trial_resumed_by_itself_stays_in_the_ranking(saved, cli):
    shutil.rmtree(fresh_copy(saved / "sweep") / "0" / "model")
    assert "tercet resume copy/0" in cli("predict", "copy", saved / "table.csv", status=2).err
    cli("resume", "copy/0")
    cli("resume", "copy")
    assert tercet.open_run("copy").trials.equals(tercet.open_run(saved / "sweep").trials)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_search_goes_on_from_a_damaged_journal(saved, cli, damage):
    harm(fresh_copy(saved / "search") / "study.jsonl", damage)
    cli("resume", "copy", "tune.trials=5")
    study = optuna.load_study(study_name="tercet", storage=JournalStorage(JournalFileBackend("copy/study.jsonl")))
    trials = tercet.open_run("copy").trials.sort_values("trial")
    assert [trial.value for trial in study.trials] == list(trials.valid_loss)


@quick
@given(st.sampled_from(["linear", "classifier", "ensemble"]), st.randoms(), VALUES)
def test_any_change_to_a_model_predicts_or_is_refused(cli, name, random, value):
    change_one_value(fresh_copy(FORMAT_1 / name) / "model.json", random, value)
    try:
        assert len(tercet.load("copy").predict_table(FORMAT_1 / "rows.csv")) == 12
    except tercet.TercetError as error:
        assert "model.json" in str(error) or isinstance(error, tercet.DataError)


@settings(quick, max_examples=40)  # each resumes a folder
@given(
    st.sampled_from(
        ["run/result.json", "sweep/result.json", "sweep/0/result.json", "sweep/sweep.json", "search/sweep.json"]
    ),
    st.randoms(),
    VALUES,
)
def test_any_change_to_a_result_or_a_plan_works_or_is_refused(saved, cli, file, random, value):
    kind, _, name = file.partition("/")
    change_one_value(fresh_copy(saved / kind) / name, random, value)
    assert main(["predict", "copy", str(saved / "table.csv")]) in (0, 2)
    assert main(["resume", "copy"]) in (0, 2)


def assert_right_or_named(blended):
    folder, right = blended
    try:
        np.testing.assert_array_equal(tercet.load("copy").predict(folder / "table.csv"), right)
    except tercet.StorageError as error:
        assert "model.json" in str(error) or "weights.safetensors" in str(error)


@quick
@given(st.randoms(), VALUES)
def test_no_change_to_a_description_gives_a_wrong_prediction(blended, cli, random, value):
    change_one_value(fresh_copy(blended[0] / "run/model") / "model.json", random, value)
    assert_right_or_named(blended)


@quick
@given(st.sampled_from(["model.json", "weights.safetensors"]), st.floats(0, 1, exclude_max=True), st.integers(0, 7))
def test_no_flipped_bit_in_a_model_gives_a_wrong_prediction(blended, cli, name, place, bit):
    file = fresh_copy(blended[0] / "run/model") / name
    content = bytearray(file.read_bytes())
    content[int(place * len(content))] ^= 1 << bit
    file.write_bytes(content)
    assert_right_or_named(blended)


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
def test_resume_writes_a_damaged_blend_again(blended, cli, name):
    harm(fresh_copy(blended[0] / "run") / "model" / name, "halved")
    cli("resume", "copy")
    np.testing.assert_array_equal(tercet.load("copy").predict(blended[0] / "table.csv"), blended[1])

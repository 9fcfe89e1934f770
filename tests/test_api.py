"""tercet.train and its relatives."""

import hashlib
import json
import logging
import os
import pickle
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tercet
from support import ROOT, mixed_table

pytestmark = pytest.mark.usefixtures("cli")  # every test runs in an empty folder

TIPS = ROOT / "data_modules/tables/tips.csv"
QUIET = ["report=false"]
NETWORK = [*QUIET, "model=mlp", "model.hidden=[8]", "trainer.early_stop=false"]


@pytest.fixture
def tips():
    return pd.read_csv(TIPS)


def test_a_frame_a_path_and_the_command_give_one_run(tips, cli):
    overrides = [*NETWORK, "trainer.epochs=3"]
    cli("train", TIPS, "--target", "tip", *overrides, "out=command")
    by_command, untouched = tercet.open_run("command"), tips.copy()
    for table in (tips, TIPS, str(TIPS), tips.to_dict("list")):
        run = tercet.train(table, "tip", overrides)
        assert run.metrics == by_command.metrics
        assert run.history.equals(by_command.history)
    assert run.history["epoch"].tolist() == [1, 2, 3]
    assert run.model.evaluate(tips) == by_command.model.evaluate(TIPS)
    assert tips.equals(untouched)


def test_an_array_and_a_built_in_table(tips):
    by_name = tercet.train(overrides=[*QUIET, "data=tips", "data.features=[total_bill]"])
    by_place = tercet.train(tips[["total_bill", "tip"]].to_numpy(), 1, QUIET)
    assert by_place.metrics["test"] == pytest.approx(by_name.metrics["test"])


def test_the_report_is_written_unless_declined(tips):
    assert (tercet.train(tips, "tip").path / "report.html").is_file()
    assert not (tercet.train(tips, "tip", QUIET).path / "report.html").exists()


def test_resume_needs_the_same_table(tips):
    whole = tercet.train(tips, "tip", [*NETWORK, "trainer.epochs=6"])
    path = tercet.train(tips, "tip", [*NETWORK, "trainer.epochs=3"]).path
    with pytest.raises(tercet.ConfigError, match="in memory"):
        tercet.resume(path)
    for changed in (tips.replace({"Sun": "Mon"}), tips[::-1], tips.rename(columns={"day": "weekday"})):
        with pytest.raises(tercet.DataError, match="has changed"):
            tercet.resume(path, changed)
    assert tercet.resume(path, tips.set_axis(tips.index + 5), ["trainer.epochs=6"]).history.equals(whole.history)
    with pytest.raises(tercet.ConfigError, match="only if"):
        tercet.resume(tercet.train(TIPS, "tip", QUIET).path, tips)


def test_sweeps_and_searches(tips):
    sweep = tercet.sweep(tips, "tip", [*QUIET, "model.l2=100,0"])
    assert sweep.trials["model.l2"].tolist() == [0, 100]
    assert sweep.best.path == sweep.path / "1"
    np.testing.assert_array_equal(sweep.model.predict(tips), sweep.best.model.predict(tips))
    assert tercet.open_run(sweep.path).trials.equals(sweep.trials)
    assert "2 trials" in repr(sweep) and "valid_loss" in sweep._repr_html_()

    search = tercet.tune(tips, "tip", [*QUIET, "tune.trials=3"])
    assert len(tercet.resume(search.path, tips, ["tune.trials=5"]).trials) == 5

    unranked = tercet.sweep(tips, overrides=[*QUIET, "data.target=tip,total_bill,absent"])
    assert unranked.best is None and "no best trial" in unranked.notices[0]
    assert "failed" in repr(unranked.trial(2)) and "absent" in unranked.trial(2)._repr_html_()


def test_names_are_shown_as_text(tips):
    name = "<script>${x}\x1b</script>"
    table = tips.rename(columns={"tip": name, "day": "<b>"})
    run = tercet.train(table, name, QUIET, out="<i>")
    sweep = tercet.sweep(table, name, [*QUIET, "data.drop=[<b>],[sex]"])
    assert "&lt;script&gt;${x}" in run._repr_html_() and "&lt;b&gt;" in sweep._repr_html_()
    for sign in ("<script>", "<i>", "<b>", "\x1b"):
        assert sign not in run._repr_html_() + sweep._repr_html_()
    assert "test rmse" in repr(run) and "\x1b" not in repr(run)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda tips: tercet.train(tips, "tpi"), tercet.DataError, "Did you mean 'tip'"),
        (lambda tips: tercet.train(tips), tercet.ConfigError, "column to predict"),
        (lambda tips: tercet.train([1, 2], "tip"), tercet.DataError, "not list"),
        (lambda tips: tercet.train("absent.csv", "tip"), tercet.DataError, "absent.csv"),
        (lambda tips: tercet.train(tips, "tip", "model=mlp"), tercet.ConfigError, "list of texts"),
        (lambda tips: tercet.train(tips, "tip", ["seed=1,2"]), tercet.ConfigError, "tercet.sweep"),
        (lambda tips: tercet.train(tips, "tip", ["data=boston"]), tercet.ConfigError, "not both"),
        (lambda tips: tercet.train(tips, "tip", out=ROOT), tercet.StorageError, "already holds files"),
        (lambda tips: tercet.train(config_dir="absent"), tercet.ConfigError, "does not exist"),
        (lambda tips: tercet.sweep(tips, "tip", ["hydra/launcher=joblib"]), tercet.ConfigError, "launcher"),
        (lambda tips: tercet.open_run("."), tercet.StorageError, "not the folder of a run"),
        (lambda tips: tercet.resume("absent"), tercet.StorageError, "not the folder of a run"),
    ],
)
def test_mistakes_leave_no_folder(tips, call, error, message):
    with pytest.raises(error, match=message):
        call(tips)
    assert not Path("runs").exists()


def test_divergence(tips):
    with pytest.raises(tercet.DivergedError, match="stable rate"):
        tercet.train(tips, "tip", ["optimizer.lr=50"], out="run")
    assert "diverged" in tercet.open_run("run")._repr_html_()
    with pytest.raises(tercet.DivergedError, match="Trial"):
        tercet.sweep(tips, "tip", ["optimizer.lr=50,60"])


def test_calls_print_nothing_and_leave_the_process_alone(tips, capfd):
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        generators = random.getstate(), pickle.dumps(np.random.get_state())
        return Path.cwd(), logging.root.level, list(logging.root.handlers), handlers, generators, list(sys.path)

    before = state()
    tercet.train(tips, "tip", [*NETWORK, "trainer.epochs=2"])
    tercet.tune(tips, "tip", [*QUIET, "tune.trials=3"])
    assert state() == before
    assert capfd.readouterr() == ("", "")


def test_calls_in_threads(tips):
    def run(seed):
        return tercet.train(tips, "tip", [*NETWORK, "trainer.epochs=3", "optimizer=adam", f"seed={seed}"])

    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(run, range(4)))
    assert len({of.path for of in runs}) == 4
    assert [of.metrics for of in runs] == [run(seed).metrics for seed in range(4)]


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="argparse refuses the parser of Hydra 1.3's own @hydra.main")
def test_inside_a_hydra_application():
    script = """
import json
import os
import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobRuntime
import tercet

@hydra.main(version_base=None)
def mine(config):
    status = tercet.train(overrides=["report=false", f"seed={config.seed}"]).result["status"]
    print(json.dumps([status, HydraConfig.get().job.name, JobRuntime().get("name"), hydra.compose(None, ["+a=1"]).a]))

mine()
"""
    Path("mine.py").write_text(script)
    quiet = os.environ | {"NUMEXPR_NUM_THREADS": "1"}  # if pandas finds numexpr, that logs its choice of threads
    done = subprocess.run([sys.executable, "mine.py", "+seed=1"], capture_output=True, text=True, env=quiet)
    assert done.stderr == ""
    assert json.loads(done.stdout) == ["finished", "mine", "mine", 1]


def test_the_digest_of_a_table_is_that_of_format_1():
    table = mixed_table(20).assign(gaps=lambda table: table.kind.where(table.a > 0))
    rows = pd.util.hash_pandas_object(table, index=False, categorize=False).to_numpy()
    digest = hashlib.sha256(ascii(list(table)).encode() + rows.tobytes()).hexdigest()
    assert tercet.train(table, "y", ["report=false"]).result["fingerprint"].endswith(digest)
    assert table.kind.dtype != "category"

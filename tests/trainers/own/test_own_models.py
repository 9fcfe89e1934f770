"""A user's own PyTorch module or Keras model, from its config file to its predictions."""

import json
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tercet
from support import ROOT, mixed_table
from tercet.config import own_model
from tercet.storage.checkpoint import Checkpoint
from tercet.storage.folder import read_json, write_json
from tercet.trainers.own.user_code import IMPORTED

torch = pytest.importorskip("torch")

TORCH_MODELS = """
import torch
from torch import nn

batches = []

class Net(nn.Module):
    def __init__(self, in_features, out_features, hidden=8, dropout=0.2):
        super().__init__()
        self.norm, self.frozen = nn.BatchNorm1d(in_features, momentum=None), nn.Linear(in_features, hidden)
        self.frozen.requires_grad_(False)
        self.body = nn.Sequential(nn.LazyLinear(hidden), nn.ReLU(), nn.Dropout(dropout))
        self.last, self.unused = nn.Linear(hidden, out_features), nn.Parameter(torch.tensor(1.0))
        self.register_buffer("ceiling", torch.tensor(float("inf")))

    def forward(self, x):
        if self.training:
            batches.append(x)
        x = self.norm(x)
        return self.last(self.body(x) + self.frozen(x)).minimum(self.ceiling).squeeze(1)

def line(d_in, d_out, wrong=0):
    return nn.Linear(d_in, d_out + wrong)

class Embedded(nn.Module):
    def __init__(self, d_in, d_out, cardinalities, activation=None):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(n, d_out) for n in cardinalities)
        self.line, self.activation = nn.Linear(d_in, d_out), activation or nn.Identity()

    def forward(self, x, codes):
        batches.append(codes)
        return self.line(self.activation(x)) + sum(table(codes[:, k]) for k, table in enumerate(self.tables))

class Restless(Embedded):
    def forward(self, x, codes):
        self.line.weight.data = self.line.weight.data.clone()
        for table in self.tables:
            table.sparse = True
        return super().forward(x, codes)

def absolute(outputs, targets):
    return (outputs - targets).abs().sum(1)

def entropy(outputs, targets):
    return nn.functional.cross_entropy(outputs, targets, reduction="none")

def mean(outputs, targets):
    return (outputs - targets).abs().mean()

def brittle(outputs, targets):
    if len(batches) == n_batches_that_break:
        raise KeyError("a slip")
    return absolute(outputs, targets)

n_batches_that_break = -1
"""
KERAS_MODELS = """
import keras
from keras import layers

class Net(keras.Model):
    def __init__(self, d_out, hidden=8):
        super().__init__()
        self.norm, self.frozen = layers.BatchNormalization(momentum=0.5), layers.Dense(hidden, trainable=False)
        self.body = keras.Sequential([layers.Dense(hidden, "relu", kernel_regularizer="l2"), layers.Dropout(0.2)])
        self.last = layers.Dense(d_out)

    def call(self, x):
        x = self.norm(x)
        return self.last(self.body(x) + self.frozen(x))

def line(d_in, d_out):
    return keras.Sequential([keras.Input((d_in,)), layers.Dense(d_out)])

class Embedded(keras.Model):
    def __init__(self, d_out, cardinalities, activation=None):
        super().__init__()
        self.tables, self.line = [layers.Embedding(n, d_out) for n in cardinalities], layers.Dense(d_out)
        self.activation = activation or layers.Identity()

    def call(self, x, codes):
        return self.line(self.activation(x)) + sum(table(codes[:, k]) for k, table in enumerate(self.tables))

def functional(d_in, d_out, cardinalities):
    x, codes = keras.Input((d_in,)), keras.Input((len(cardinalities),), dtype="int32")
    embedded = layers.Embedding(cardinalities[0], 2)(codes[:, 0])
    return keras.Model([x, codes], layers.Dense(d_out)(keras.ops.concatenate([x, embedded], axis=1)))

def absolute(outputs, targets):
    return keras.ops.sum(abs(outputs - targets), axis=1)

def mean(outputs, targets):
    return keras.ops.mean(abs(outputs - targets))

def uncompilable(outputs, targets):
    import tensorflow as tf
    return absolute(outputs, tf.ensure_shape(tf.numpy_function(lambda y: y, [targets], targets.dtype), targets.shape))
"""
MODULES = {"torch": "my_torch", "tensorflow": "my_keras"}
on_both = pytest.mark.parametrize("backend", MODULES)


@pytest.fixture(autouse=True)
def project(cli, monkeypatch):
    """The user's files, in the working directory."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("conf/model").mkdir(parents=True)
    for (backend, module), source in zip(MODULES.items(), (TORCH_MODELS, KERAS_MODELS), strict=True):
        Path(f"{module}.py").write_text(source)
        Path(f"conf/model/{backend}.yaml").write_text(f"_target_: {module}.Net\n")
    yield
    for module in (*MODULES.values(), "mymodels"):
        sys.modules.pop(module, None)


@pytest.fixture
def own(train):
    def run(*words, model="torch", table=None, **options):
        table = mixed_table(150) if table is None else table
        return train(table, "--config-dir", "conf", f"model={model}", *words, **options)

    return run


def saved(run):
    return safetensors.numpy.load(run.weights)


def random_states():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()


@on_both
def test_dropout_and_batch_statistics_are_the_same_from_a_table_on_disk(own, monkeypatch, backend):
    monkeypatch.setattr("tercet.trainers.loop.PIECE_CELLS", 200)
    in_memory = own("trainer.epochs=2", model=backend)
    monkeypatch.setattr("tercet.data_modules.disk_array.has_room", lambda *sizes: False)
    assert own("trainer.epochs=2", model=backend).weights == in_memory.weights


@on_both
def test_a_bare_file_trains_like_a_network_and_predicts(own, cli, backend):
    run = own("optimizer.lr=0.02", "trainer.epochs=25", model=backend)
    assert (run.result["backend"], run.result["auto"]["trainer.batch_size"]) == (backend, 16)
    assert run.result["rows"]["valid"] and run.result["metrics"]["test"]["r2"] > 0.7
    assert run.history["valid_loss"].min() == pytest.approx(run.result["metrics"]["valid"]["loss"], rel=1e-4)
    assert any("net." in tag for tag in EventAccumulator(str(run.path)).Reload().Tags()["histograms"])

    held_out, table = run.csv("predictions.csv"), mixed_table(150)
    model = tercet.load(run.path, model_class=sys.modules[MODULES[backend]].Net)
    predicted = model.predict(table)
    assert np.abs(predicted[:, None] - held_out["prediction"].to_numpy()).min(axis=0).max() < 1e-4
    assert model.predict(table[:1]) == pytest.approx(predicted[:1], rel=1e-5)
    named = ["--model-class", f"{MODULES[backend]}.Net"]
    assert "lower" in cli("predict", run.path, "run0.csv", "--interval", *named).out
    assert json.loads(cli("evaluate", run.path, "run0.csv", "--json", *named).out)["r2"] > 0.7


@on_both
def test_a_resumed_run_ends_the_same_and_leaves_frozen_weights_and_random_state(own, cli, backend):
    start = own("trainer.epochs=0", "seed=3", model=backend)
    before = random_states()
    whole, halves = (own(f"trainer.epochs={n}", "seed=3", "model.l2=0.01", model=backend) for n in (4, 2))
    cli("resume", halves.path, "trainer.epochs=4", "--config-dir", "conf")
    assert random_states() == before
    assert halves.weights == whole.weights and halves.history.equals(whole.history)
    unmoved = {name for name, values in saved(whole).items() if np.array_equal(values, saved(start).get(name))}
    frozen = {"torch": {"frozen.weight", "frozen.bias", "unused"}, "tensorflow": {"8.kernel", "9.bias"}}[backend]
    assert {name.removeprefix("net.") for name in unmoved if name.startswith("net.")} == frozen


@on_both
@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_a_function_gives_the_steps_of_the_built_in_linear_model(own, train, backend, optimizer):
    table = mixed_table(150, n_classes=3)
    common = [f"optimizer={optimizer}", "optimizer.lr=0.05", "optimizer.clip=0.3", "optimizer.weight_decay=0.1"]
    common += ["trainer.epochs=3", "trainer.batch_size=17", "trainer.early_stop=false", "trainer.dtype=float64"]
    Path("zeroed.py").write_text(
        f"from {MODULES[backend]} import line\n"
        "def build(d_in, d_out):\n"
        "    model = line(d_in, d_out)\n"
        + {
            "torch": "    for part in model.parameters(): part.data.zero_()\n",
            "tensorflow": "    model.set_weights([0 * part for part in model.get_weights()])\n",
        }[backend]
        + "    return model\n"
    )
    sys.modules.pop("zeroed", None)
    mine = own("model._target_=zeroed.build", f"backend={backend}", *common, table=table)
    built_in = train(table, *common)
    assert mine.history["train_loss"].tolist() == pytest.approx(built_in.history["train_loss"].tolist(), rel=1e-9)


def test_a_module_may_move_its_weights_and_have_sparse_gradients(own):
    plain, restless = (own(f"model._target_=my_torch.{name}", "trainer.epochs=3") for name in ("Embedded", "Restless"))
    assert restless.history.to_numpy() == pytest.approx(plain.history.to_numpy(), rel=1e-5)


def test_batch_statistics_see_no_padding(own):
    words = ["trainer.epochs=1", "trainer.early_stop=false", "data.test_size=0"]
    run = own(*words, "trainer.batch_size=64")
    batches = sys.modules["my_torch"].batches
    assert [len(batch) for batch in batches] == [64, 64, 22]
    expected = np.mean([batch.numpy().mean(axis=0) for batch in batches], axis=0)
    assert saved(run)["net.norm.running_mean"][0] == pytest.approx(expected, abs=1e-6)
    own(*words, "trainer.batch_size=149")  # BatchNorm refuses the one row that is left over
    assert len(batches[-1].unique(dim=0)) == 149


def test_sweeps_searches_and_folds(own, cli):
    sweep = own("-m", "model.hidden=4,6", "seed=0,1", "trainer.epochs=2")
    assert sweep.csv("trials.csv")["valid_loss"].nunique() == 4
    cli("train", "--from", sweep.path / "3", "--config-dir", "conf", "out=alone")
    assert (
        Path("alone/model/weights.safetensors").read_bytes()
        == (sweep.path / "3/model/weights.safetensors").read_bytes()
    )
    assert safetensors.numpy.load_file("alone/model/weights.safetensors")["net.last.weight"].shape == (1, 1, 6)
    search = own("tune.trials=2", "model.dropout=interval(0,0.5)", "trainer.epochs=2", command="tune")
    assert search.csv("trials.csv")["status"].tolist() == ["finished"] * 2
    assert own("trainer.folds=2", "trainer.refit=true", "trainer.epochs=2").result["cross_validation"]


@pytest.mark.parametrize("first_line", ["", "defaults: [mlp]\n"])
def test_the_class_gets_only_what_the_user_wrote(cli, first_line):
    Path("conf/model/mine.yaml").write_text(f"{first_line}_target_: my_torch.Net\ndropout: 0\n")
    words = ["train", "--config-dir", "conf", "model=mine", "--cfg", "job", "--package"]
    printed = {"model." + line.partition(":")[0] for line in cli(*words, "model").out.splitlines()}
    assert printed == {"model.dropout", *own_model.KEPT}
    assert "name: adamw" in cli(*words, "optimizer").out
    assert "name: sgd" in cli(*words, "optimizer", "optimizer=sgd").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["backend=numpy"], "needs backend=torch"),
        (["model._target_=my_torch.line"], "backend=torch if"),
        (["model._target_=my_torch.line", "backend=torch", "model.wrong=1"], "but it gave (2, 2)"),
        (["model._target_=builtins.list", "backend=torch"], "builtins.list"),
        (["model._target_=absent.Net"], "No module named 'absent'"),
        (["model.widht=3"], "unexpected keyword argument 'widht'"),
        (["model.hidden=inf"], "must be finite numbers"),
        (["trainer.batch_size=1"], "more than 1 value per channel"),
        (["model=mlp", "model.loss=my_torch.absolute"], "needs a model of your own"),
        (["model=mlp", "optimizer._target_=torch.optim.SGD"], "needs a model of your own"),
        (["optimizer._target_=torch.optim.SGD", "optimizer.nestrov=true"], "unexpected keyword argument 'nestrov'"),
        (["model=mlp", "model._target_=my_torch.Net"], "needs a file"),
    ],
)
def test_mistakes_are_explained(own, words, message):
    assert message in own(*words, status=2).err


def test_a_saved_folder_never_chooses_the_code(own, cli):
    sweep = own("-m", "trainer.epochs=1", model="mlp,torch")
    run = sweep.path / "1"
    net = sys.modules.pop("my_torch")
    IMPORTED.clear()  # as in a new process
    assert "--model-class my_torch.Net" in cli("predict", run, "run0.csv", status=2).err
    assert "--model-class my_torch.Net" in cli("export", run, "--output", "m.onnx", status=2).err
    for folder in (run, sweep.path):
        assert "--config-dir" in cli("resume", folder, "trainer.epochs=2", status=2).err
    cli("report", run)
    assert (run / "report.html").exists() and "my_torch" not in sys.modules
    with pytest.raises(tercet.ConfigError, match=r"not the my_torch\.Net that was trained"):
        tercet.load(run, model_class=net.line)

    shutil.copytree(run / "model", "edited")
    description = read_json(Path("edited/model.json"))
    description["own"]["blueprint"]["arguments"] = {"note": {"_target_": "os.mkdir", "path": "followed"}}
    write_json(Path("edited/model.json"), description)  # anyone can make a checksum fit
    notes = []
    tercet.load("edited", lambda d_in, d_out, note: notes.append(note) or net.Net(d_in, d_out))
    assert notes == [{"_target_": "os.mkdir", "path": "followed"}] and not Path("followed").exists()


def shop_table(n_rows=900):
    table, random = mixed_table(n_rows), np.random.default_rng(1)
    shops = random.integers(0, 120, n_rows)
    table["shop"], table["y"] = [f"shop{number}" for number in shops], table.y + random.normal(0, 5, 120)[shops]
    table.loc[::20, "kind"] = None
    return table


@on_both
def test_categories_come_as_codes(own, backend):
    table, words = shop_table(), ["optimizer.lr=0.1", "trainer.epochs=12", "trainer.batch_size=96"]
    run = own(f"model._target_={MODULES[backend]}.Embedded", *words, model=backend, table=table)
    assert run.result["metrics"]["test"]["r2"] > 0.75
    model = tercet.load(run.path, sys.modules[MODULES[backend]].Embedded)
    blueprint, shop = model.predictor.parts[0].shape.blueprint, run.result["columns"]["shop"]
    assert blueprint.cardinalities == [5, 1 + shop["levels"] - shop["pooled"]] and blueprint.cardinalities[1] > 101
    assert blueprint.n_numbers == 3
    rows = table[:4].assign(kind=["east", "west", None, "new"], shop="new")
    with pytest.warns(UserWarning):
        assert np.isfinite(model.predict(rows)).all()
    if backend == "torch":
        assert sys.modules["my_torch"].batches[-1].tolist() == [[1, 0], [3, 0], [4, 0], [0, 0]]


@pytest.mark.filterwarnings("ignore:Initializing zero-element")
@pytest.mark.parametrize(("backend", "target"), [("torch", "my_torch.Embedded"), ("tensorflow", "my_keras.functional")])
def test_a_table_of_categories_alone_gives_an_empty_x(own, backend, target):
    run = own(f"model._target_={target}", f"backend={backend}", "data.features=[kind]", "trainer.epochs=2")
    assert run.csv("predictions.csv")["prediction"].round(3).nunique() == 3


@pytest.mark.parametrize(("backend", "loss"), [("torch", "absolute"), ("tensorflow", "uncompilable")])
def test_an_own_loss_trains_like_its_built_in_twin(own, cli, backend, loss):
    words = ["trainer.epochs=2", "trainer.batch_size=48", "data.scale_target=none"]
    words += [f"model._target_={MODULES[backend]}.line", f"backend={backend}"]
    mine, built_in = (own(f"model.loss={name}", *words) for name in (f"{MODULES[backend]}.{loss}", "mae"))
    assert mine.history.to_numpy() == pytest.approx(built_in.history.to_numpy(), rel=1e-4)
    assert mine.result["metrics"]["test"]["loss"] == pytest.approx(mine.result["metrics"]["test"]["mae"], rel=1e-5)
    factory, rows = IMPORTED[f"{MODULES[backend]}.line"], mixed_table(40, seed=3)
    del IMPORTED[f"{MODULES[backend]}.{loss}"]
    scores = tercet.load(mine.path, factory).evaluate(rows)
    assert scores["loss"] == scores["mse"]
    scores = tercet.load(mine.path, factory, allow=[f"{MODULES[backend]}.{loss}"]).evaluate(rows)
    assert scores["loss"] == pytest.approx(scores["mae"], rel=1e-5)
    wrong = own(f"model.loss={MODULES[backend]}.mean", *words, status=2).err
    assert "the shape (48,) for outputs and targets of (48, 1). It gave ()" in wrong


def test_an_own_loss_gets_classes_one_hot(own):
    table = mixed_table(150, n_classes=3)
    mine, built_in = (own(*words, "trainer.epochs=2", table=table) for words in (["model.loss=my_torch.entropy"], []))
    assert mine.history.to_numpy() == pytest.approx(built_in.history.to_numpy(), rel=1e-4)


def test_an_exception_shows_the_users_lines_and_keeps_the_last_epoch(own, cli):
    words = ["model.loss=my_torch.brittle", "trainer.epochs=4"]
    whole, module = own(*words), sys.modules["my_torch"]
    module.n_batches_that_break = len(module.batches) + 15  # in the third epoch
    broken = own(*words, status=2)
    assert 'my_torch.py", line' in broken.err and '\n    raise KeyError("a slip")' in broken.err
    assert "trainers" not in broken.err and Checkpoint.load(broken.path).n_epochs("main") == 2
    cli("resume", broken.path, "--config-dir", "conf")
    assert broken.weights == whole.weights


@pytest.mark.parametrize(
    ("backend", "optimizer"), [("torch", "torch.optim.NAdam"), ("tensorflow", "keras.optimizers.Nadam")]
)
def test_an_own_optimizer_resumes_exactly(own, cli, backend, optimizer):
    words = [f"optimizer._target_={optimizer}", "trainer.batch_size=10", "trainer.early_stop=false"]
    words += [f"model._target_={MODULES[backend]}.Embedded"]
    whole, halves = (own(*words, f"trainer.epochs={n}", model=backend) for n in (4, 2))
    assert whole.result["metrics"]["train"]["loss"] < halves.result["metrics"]["train"]["loss"]
    cli("resume", halves.path, "trainer.epochs=4", "--config-dir", "conf")
    assert halves.weights == whole.weights
    assert whole.history["lr"][0] == {"torch": 2e-3, "tensorflow": 1e-3}[backend]


@pytest.mark.parametrize(
    ("backend", "optimizer"), [("torch", "torch.optim.SGD"), ("tensorflow", "keras.optimizers.SGD")]
)
def test_an_own_optimizer_gets_its_arguments_the_rate_and_the_clipped_gradient(own, backend, optimizer):
    words = ["optimizer=sgd", "optimizer.lr=0.05", "optimizer.momentum=0.5", "optimizer.clip=0.5", "model.l2=0.1"]
    words += ["trainer.epochs=3", "trainer.batch_size=48"]
    mine, built_in = (own(*words, *more, model=backend) for more in ([f"optimizer._target_={optimizer}"], []))
    assert mine.history.to_numpy() == pytest.approx(built_in.history.to_numpy(), rel=1e-4)


def test_nested_targets_are_built_and_loading_trusts_only_layers(own):
    words = ["model._target_=my_torch.Embedded", "trainer.epochs=1"]
    layer = own(*words, "model.activation._target_=torch.nn.LeakyReLU", "model.activation.negative_slope=0.5")
    function = own(*words, "model.activation={_target_:torch.tanh,_partial_:true}")
    IMPORTED.clear()  # as in a new process
    embedded = sys.modules["my_torch"].Embedded
    assert tercet.load(layer.path, embedded).predictor.parts[0]._network.module.activation.negative_slope == 0.5
    with pytest.raises(tercet.ConfigError, match=r"--allow torch\.tanh"):
        tercet.load(function.path, embedded)
    assert len(tercet.load(function.path, embedded, allow=["torch.tanh"]).predict(mixed_table(5))) == 5


def test_fine_tuning_starts_from_the_saved_weights_and_codes(own):
    words = ["model._target_=my_torch.Embedded", "optimizer.lr=0.1"]
    first = own(*words, "trainer.epochs=3", table=shop_table(400))
    start, table = f"model.start_from={first.path}", shop_table(300)
    same, tuned = (own(*words, start, f"trainer.epochs={n}", table=table) for n in (0, 5))
    assert all(np.array_equal(values, saved(first)[name]) for name, values in saved(same).items() if "net." in name)
    before = tuned.result["start"]["metrics"]["train"]["loss"]
    assert tuned.result["metrics"]["train"]["loss"] < before == same.result["metrics"]["train"]["loss"]
    assert "must take cardinalities" in own(start, table=table, status=2).err
    wider = own("model.hidden=9", f"model.start_from={own('trainer.epochs=0').path}", status=2)
    assert "net.body.0.bias is (8,) there and (9,) here" in wider.err


@pytest.mark.parametrize("words", [["model=torch"], ["experiment=mine"], ["--config-name", "mine"]])
def test_a_config_in_the_folder_conf_is_pointed_out(cli, words):
    Path("conf/experiment").mkdir()
    for file in ("conf/experiment/mine.yaml", "conf/mine.yaml"):
        Path(file).touch()
    assert "--config-dir conf" in cli("train", *words, status=2).err


def test_the_example(train, cli):
    folder = ["--config-dir", ROOT / "examples/own_model/conf"]
    run = train(*folder, "model=mine", "trainer.epochs=10")
    table = ROOT / "data_modules/tables/boston.csv"
    metrics = json.loads(cli("evaluate", run.path, table, *folder, "--model-class", "mymodels.Net", "--json").out)
    assert metrics["r2"] > 0.7

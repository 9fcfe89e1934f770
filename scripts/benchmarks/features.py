"""Text, levels, losses, own parts, intervals and explanations, through each interface and at three sizes.

Run as a module, this times the warm calls of one backend, or of the peers.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import inputs
from benchmarks.commands import NETWORK
from benchmarks.measure import BACKENDS, Timing, call, process, report, tercet

SIZES = (2000, 20_000, 200_000)
OWN = ["trainer.epochs=5", "trainer.batch_size=256"]
# Each case's table, its settings and its backends.
TRAINING = {
    "text": ("text", NETWORK, BACKENDS),
    "levels": ("levels", NETWORK, BACKENDS),
    "poisson": ("counts", ["model.loss=poisson"], BACKENDS),
    "tweedie": ("costs", ["model.loss=tweedie"], BACKENDS),
    "quantile": ("plain", ["model.loss=quantile", "model.quantile=0.9"], BACKENDS),
    "lasso": ("plain", ["model.l1=auto"], BACKENDS),
    "own metric": ("plain", [*NETWORK, "trainer.metrics=[sklearn.metrics.median_absolute_error]"], BACKENDS),
    "own module": ("plain", ["model=torch", *OWN], ["torch"]),
    "own Keras model": ("plain", ["model=tensorflow", *OWN], ["tensorflow"]),
}
OWN_MODELS = ("own module", "own Keras model")
EXPLAINED_FRACTION = 0.01


def features():
    """each model feature through the command line, Python and the estimators, on each backend, at three sizes"""
    Path("conf/model").mkdir(parents=True)
    for backend in BACKENDS[1:]:
        target = f"benchmarks.peers.network_epochs.{backend}_network"
        Path(f"conf/model/{backend}.yaml").write_text(f"_target_: {target}\nwidth: 64")
    for n_rows in SIZES:
        for kind, table in _tables(n_rows).items():
            table.to_csv(f"{kind}{n_rows}.csv", index=False)
        table[: int(EXPLAINED_FRACTION * n_rows)].to_csv(f"explained{n_rows}.csv", index=False)
    for name, settings in (("line", []), ("network", NETWORK)):
        tercet("train", f"plain{SIZES[1]}.csv", "-t", "y", *settings, "report=false", f"out={name}", repeats=1)

    warm = {
        who: json.loads(process("-m", __name__, who, repeats=1).output.splitlines()[-1]) for who in ("peer", *BACKENDS)
    }
    for work, seconds in warm["peer"].items():
        for backend in (backend for backend in BACKENDS if work in warm[backend]):
            report(f"{work}, on {backend}", Timing(warm[backend][work]), "peer", Timing(seconds) if seconds else None)
    for n_rows in (SIZES[0], SIZES[-1]):
        _commands(n_rows)


def _tables(n_rows):
    plain, random = inputs.mixed(n_rows), np.random.default_rng(4)
    notes, said = inputs.sentences(n_rows, random)
    shops = random.integers(n_rows // 10, size=n_rows)
    counts = random.poisson(np.exp(plain.y / plain.y.std() / 2))
    return {
        "text": plain.assign(note=notes, y=plain.y + said),
        "levels": plain.assign(shop=[f"S{shop}" for shop in shops], y=plain.y + random.normal(size=n_rows)[shops]),
        "counts": plain.assign(y=counts),
        "costs": plain.assign(y=random.gamma(counts).round(4)),
        "plain": plain,
    }


def _commands(n_rows):
    def peer(name, file):
        return process("-m", "benchmarks.peers.features", name, file, repeats=1)

    for name, (kind, settings, backends) in TRAINING.items():
        theirs = peer(name, file := f"{kind}{n_rows}.csv")
        for backend in backends:
            words = [file, "-t", "y", "--config-dir", "conf", *settings, f"backend={backend}", "report=false"]
            report(f"{name}, {n_rows:,}, command, on {backend}", tercet("train", *words, repeats=1), "peer", theirs)
    predict, file = partial(tercet, "predict", "--output", "out.csv", repeats=1), f"plain{n_rows}.csv"
    report(f"intervals, {n_rows:,}, command", predict("line", file, "--interval"), "peer", peer("intervals", file))
    report(f"explanations, {n_rows:,}, command", predict("network", f"explained{n_rows}.csv", "--explain"))


def _our_calls(backend, n_rows):
    import tercet

    for name, (kind, settings, backends) in TRAINING.items():
        if backend in backends:
            table, settings = pd.read_csv(f"{kind}{n_rows}.csv"), [*settings, f"backend={backend}"]
            train = partial(tercet.train, table, "y", [*settings, "report=false"])
            yield name, "Python", partial(train, config_dir="conf" if name in OWN_MODELS else None)
            if name not in OWN_MODELS:  # which an estimator does not take
                yield name, "estimator", partial(tercet.Regressor(overrides=settings).fit, *_apart(table))
    if backend == "numpy":
        table, explained = (pd.read_csv(f"{kind}{n_rows}.csv") for kind in ("plain", "explained"))
        yield "intervals", "Python", partial(tercet.load("line").predict_table, table, 0.9)
        yield "explanations", "Python", partial(tercet.load("network").explain, explained, False)


def _peer_calls(n_rows):
    from benchmarks.peers import features as peers

    for name, (kind, *_) in TRAINING.items():
        table = pd.read_csv(f"{kind}{n_rows}.csv")
        yield name, "Python", partial(peers.train, name, table)
        if name not in OWN_MODELS:
            yield name, "estimator", partial(peers.FITS[name], *_apart(table))
    x, y = _apart(pd.read_csv(f"plain{n_rows}.csv"))
    yield "intervals", "Python", partial(peers.intervals(x, y), x)
    yield "explanations", "Python", None  # `explain` has their peer


def _apart(table):
    return table.drop(columns="y"), table.y


if __name__ == "__main__":
    who, seconds = sys.argv[1], {}
    for n_rows in SIZES:
        for name, interface, function in _peer_calls(n_rows) if who == "peer" else _our_calls(who, n_rows):
            repeats = 1 if n_rows == SIZES[-1] else 3
            seconds[f"{name}, {n_rows:,}, {interface}"] = function and call(function, repeats).seconds
    print(json.dumps(seconds))

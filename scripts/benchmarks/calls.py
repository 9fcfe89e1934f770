"""Each Python entry point beside scikit-learn. Run as a module, this times one call in a process of its own."""

import sys
from functools import partial

from benchmarks import inputs
from benchmarks.commands import NETWORK
from benchmarks.measure import BACKENDS, Timing, call, process, report

TRAINING = ("train", "train_mlp", "sweep", "tune", "regressor", "classifier")
APPLYING = ("predict", "predict_proba", "predict_table", "evaluate")
WITHOUT_PEER = ("resume", "open_run", "load", "export")


def each_call():
    """each Python entry point on a small and a large DataFrame, warm"""

    def timed(name, who, n_rows):
        whole = process("-m", __name__, name, who, n_rows, repeats=1)
        return Timing(float(whole.output), whole.megabytes)

    for n_rows in (1000, 1_000_000):
        print(f"-- {n_rows:,} rows")
        for name in TRAINING + APPLYING + WITHOUT_PEER:
            theirs = None if name in WITHOUT_PEER else timed(name, "peer", n_rows)
            keeping = timed(name, "keeping", n_rows) if name in ("sweep", "tune") else None
            for backend in BACKENDS if name in TRAINING else BACKENDS[:1]:
                report(f"{name} on {backend}", ours := timed(name, backend, n_rows), "scikit-learn", theirs)
                if keeping:
                    report("", ours, "saving each trial", keeping)


def our_call(name, backend, table):
    import tercet

    x, settings = table.drop(columns="y"), [f"backend={backend}", "report=false"]
    penalties = f"model.l2={','.join(map(str, inputs.PENALTIES))}"
    if name in TRAINING:
        return {
            "train": partial(tercet.train, table, "y", settings),
            "train_mlp": partial(tercet.train, table, "y", settings + NETWORK),
            "sweep": partial(tercet.sweep, table, "y", [*settings, penalties]),
            "tune": partial(tercet.tune, table, "y", settings),
            "regressor": partial(tercet.Regressor(backend=backend).fit, x, table.y),
            "classifier": partial(tercet.Classifier(backend=backend).fit, x, table.y > 0),
        }[name]
    run = tercet.train(table.assign(y=table.y > 0) if name == "predict_proba" else table, "y", settings)
    if name in APPLYING:
        return partial(getattr(run.model, name), table)
    return {
        "resume": partial(tercet.resume, run.path, table),
        "open_run": partial(tercet.open_run, run.path),
        "load": partial(tercet.load, run.path),
        "export": partial(run.model.export, "model.onnx"),
    }[name]


def peer_call(name, table, keeping=False):
    from benchmarks.peers import pipeline

    x, y = table.drop(columns="y"), table.y > 0 if name in ("classifier", "predict_proba") else table.y
    if name in ("train", "train_mlp", "sweep", "tune"):
        return partial(pipeline.train, x, y, {"train": "linear", "train_mlp": "mlp"}.get(name, name), keeping)
    model = pipeline.with_encoder("logistic" if y.dtype == bool else "linear")
    if name in TRAINING:
        return partial(model.fit, x, y)
    model.fit(x[:1000], y[:1000])
    return partial(model.score, x, y) if name == "evaluate" else partial(getattr(model, name.removesuffix("_table")), x)


if __name__ == "__main__":
    name, who, n_rows = sys.argv[1:]
    table = inputs.mixed(int(n_rows))
    function = our_call(name, who, table) if who in BACKENDS else peer_call(name, table, who == "keeping")
    print(call(function, 5 if len(table) < 10_000 else 2).seconds)

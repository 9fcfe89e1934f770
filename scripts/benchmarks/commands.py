"""Each command beside a pandas and scikit-learn script."""

from benchmarks import inputs
from benchmarks.measure import BACKENDS, peer, report, tercet

NETWORK = ["model=mlp", "trainer.epochs=5", "trainer.batch_size=256"]


def each_command():
    """each command on a small and a large CSV file, whole process"""
    report("--help", tercet("--help"))
    tercet("train", "model=mlp", "trainer.epochs=1", repeats=1)  # compiles
    for n_rows in (1000, 1_000_000):
        print(f"-- {n_rows:,} rows")
        table = inputs.mixed(n_rows)
        table.to_csv("values.csv", index=False)
        table.assign(y=table.y > 0).to_csv("classes.csv", index=False)
        _training(repeats=3 if n_rows < 10_000 else 2)
        _others(f"run{n_rows}")


def listing():
    """tercet runs on a folder of 1,000 runs, whole process"""
    rates = ",".join(str(number / 10_000) for number in range(1, 1001))
    tercet("train", "-m", f"optimizer.lr={rates}", "trainer.epochs=2", "report=false", "out=many", repeats=1)
    report("runs", tercet("runs", "many"))
    report("runs --json", tercet("runs", "many", "--json"))


def _training(repeats):
    penalties = ",".join(map(str, inputs.PENALTIES))
    for work, command, file, settings, theirs in (
        ("train", "train", "values.csv", [], "linear"),
        ("train, two classes", "train", "classes.csv", [], "logistic"),
        ("train model=mlp", "train", "values.csv", NETWORK, "mlp"),
        ("train -m", "train", "values.csv", ["-m", f"model.l2={penalties}"], "sweep"),
        ("tune", "tune", "values.csv", [], "tune"),
    ):
        script = peer("pipeline", file, theirs, repeats=repeats)
        for backend in BACKENDS:
            ours = tercet(command, file, "-t", "y", *settings, f"backend={backend}", "report=false", repeats=repeats)
            report(f"{work} on {backend}", ours, "scikit-learn", script)


def _others(run):
    def beside(work, *arguments):
        report(work, tercet(work, *arguments), "pandas, scikit-learn", peer("pipeline", "values.csv", work))

    table = ["values.csv", "-t", "y"]
    tercet("train", *table, "report=false", f"out={run}", repeats=1)
    beside("inspect", "values.csv")
    beside("predict", run, "values.csv", "--output", "out.csv")
    beside("evaluate", run, "values.csv")
    report("resume", tercet("resume", run))
    report("report", tercet("report", run))
    report("export", tercet("export", run, "--output", "model.onnx"))
    report("compare", tercet("compare", *table, "report=false", repeats=1))

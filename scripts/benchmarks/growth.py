"""How time and memory grow with the job."""

from benchmarks import inputs
from benchmarks.measure import report, tercet


def tenfold():
    """one size, then ten times as much, whole process"""

    def train(work, table, *settings):
        table.to_csv("table.csv", index=False)
        report(work, tercet("train", "table.csv", "--target", "y", "report=false", *settings, repeats=2))

    network, exactly = ["model=mlp", "trainer.batch_size=256"], "trainer.early_stop=false"
    for factor in (1, 10):
        train(f"{300_000 * factor:,} rows", inputs.mixed(300_000 * factor))
        train(f"{300_000 * factor:,} rows, mlp", inputs.mixed(300_000 * factor), *network, "trainer.epochs=2")
        classes = inputs.mixed(50_000, 30)
        classes["y"] = "class " + (classes.y.rank() * 3 * factor // 50_001).astype(str)
        train(f"{3 * factor} classes", classes)
        train(f"{100 * factor:,} columns", inputs.mixed(20_000, 100 * factor))
        train(f"{2 * factor} categories of 50 levels", inputs.mixed(50_000, 8, 2 * factor, 50))
        train(f"{1000 * factor:,} levels", inputs.mixed(200_000, 8, 2, 1000 * factor))
        train(f"{100_000 * factor:,} epochs", inputs.mixed(1000), f"trainer.epochs={100_000 * factor}", exactly)
        train(f"{500 * factor:,} trials", inputs.mixed(1000), "-m", f"seed=range({500 * factor})")

"""The commands and their arguments."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tercet.errors import ConfigError
from tercet.version import __version__

EXAMPLES = """\
examples:
  tercet train                                   linear regression on the Boston table
  tercet train sales.xlsx --target Revenue       on your own table
  tercet train model=mlp backend=torch           a network, with PyTorch
  tercet train -m optimizer.lr=0.01,0.1          a sweep
  tercet runs --sort score                       what has been trained so far
  tercet predict runs/RUN new.csv

groups:
  data=boston|ozone|tips|line|synthetic|file     model=linear|mlp|ensemble
  backend=numpy|torch|tensorflow                 optimizer=sgd|adam|adamw|exact
  experiment=line|boston_rooms|boston_sgd|ozone|advertising|tips

`tercet train --cfg job` prints every key with its value."""


class _Once(argparse.Action):
    """Stores an option's value. argparse would silently let a second value replace the first."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, option: str | None = None
    ) -> None:
        if option and getattr(namespace, self.dest) not in (self.default, values):
            advice = " A model predicts one column; for several, train a run for each." * (self.dest == "target")
            raise ConfigError(f"{self.option_strings[0]} is given twice, and takes one value.{advice}")
        setattr(namespace, self.dest, values)


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    style = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "tercet", description="Train models on tables.", epilog=EXAMPLES, formatter_class=style
    )
    parser.add_argument("--version", action="version", version=f"tercet {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def add(name: str, module: str, summary: str, run: bool = False, config: bool = False) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name, help=summary, description=summary, formatter_class=style, allow_abbrev=False
        )
        command.register("action", None, _Once)
        command.set_defaults(command=name, module=module, multirun=False, cfg=None)
        if run:
            command.add_argument("run", metavar="RUN", type=_path, help="a run's folder")
        if config:
            command.epilog = EXAMPLES
            _add_config_arguments(command)
        return command

    def add_words(command: argparse.ArgumentParser, name: str, summary: str) -> None:
        command.add_argument("words", nargs="*", metavar=name, help=summary)

    train = add("train", "training", "train one run, or with -m a sweep", config=True)
    train.add_argument("-m", "--multirun", action="store_true", help="a trial for each combination of the values given")
    add("compare", "training", "train the same run on every installed backend", config=True)
    add("tune", "training", "search for good settings", config=True).set_defaults(multirun=True)
    resume = add("resume", "training", "finish or extend a run, a sweep or a search", run=True)
    add_words(resume, "OVERRIDE", "such as trainer.epochs=2000 or backend=torch")
    resume.add_argument("--config-dir", "-cd", action="append", default=[], metavar="DIR", help="if the run needed it")

    inspect = add("inspect", "inspecting", "show how a table is understood, without training", config=True)
    inspect.add_argument("--json", action="store_true", help="print JSON")
    inspect.add_argument("--encoded", action="store_true", help="show the rows as the model sees them")
    inspect.add_argument("--output", "-o", type=Path, metavar="PAGE", help="write an HTML page with pictures")

    predict = add("predict", "predicting", "predict for each row of a table", run=True)
    add_words(predict, "FILE", "a table; then, if needed, data.separator=... and the other reading keys")
    predict.add_argument("--row", nargs="+", action="extend", metavar="COLUMN=VALUE", help="one row instead of a file")
    predict.add_argument(
        "--output", "-o", type=Path, metavar="OUT", help=".csv, .parquet or .xlsx (default: print CSV)"
    )
    predict.add_argument("--interval", type=float, nargs="?", const=0.9, metavar="LEVEL", help="add lower and upper")
    predict.add_argument("--explain", action="store_true", help="add a baseline, and each column's effect")
    evaluate = add("evaluate", "predicting", "score a model on a table that has the target", run=True)
    add_words(evaluate, "FILE", "a table; then, if needed, data.separator=... and the other reading keys")
    evaluate.add_argument("--json", action="store_true", help="print JSON")
    export = add("export", "predicting", "write a model as ONNX", run=True)
    export.add_argument("--output", "-o", type=Path, required=True, metavar="model.onnx")
    for command in (predict, evaluate, export):
        command.add_argument(
            "--threshold", type=float, metavar="P", help="the probability from which a row is positive"
        )
        _add_own_model_arguments(command)
    _add_own_model_arguments(add("report", "inspecting", "write a run's report.html again", run=True))
    runs = add("runs", "listing", "list the runs in a folder, or the trials of a sweep")
    runs.add_argument("folder", nargs="?", default="runs", metavar="FOLDER", type=_path, help="default: runs")
    runs.add_argument("--sort", default="when", metavar="KEY", help="a column, such as score, or a setting")
    runs.add_argument("--json", action="store_true", help="print JSON")

    if not argv:
        parser.print_help(sys.stderr)
        parser.exit(2)
    if argv[0] not in commands.choices:
        return parser.parse_args(argv)
    arguments = commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    if arguments.cfg:
        arguments.module, arguments.command = "requests", "print_config"
    return arguments


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _add_own_model_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("--model-class", metavar="MODULE.CLASS", help="for a model of your own")
    command.add_argument("--config-dir", "-cd", action="append", default=[], metavar="DIR", help="where it is found")
    command.add_argument("--allow", action="append", default=[], metavar="NAME", help="its loss, or a nested _target_")


def _add_config_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("words", nargs="*", metavar="FILE | OVERRIDE", help="a table, and settings as KEY=VALUE")
    command.add_argument("--target", "-t", metavar="COLUMN", help="the column to predict")
    command.add_argument("--from", dest="earlier", type=Path, metavar="RUN", help="start from an earlier run's config")
    command.add_argument("--cfg", "-c", choices=["job", "hydra", "all"], help="print the config and stop")
    command.add_argument("--package", "-p", metavar="SECTION", help="with --cfg, only this section")
    command.add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)  # a printed config always is
    command.add_argument(
        "--config-dir",
        "-cd",
        "--config-path",
        "-cp",
        action="append",
        default=[],
        metavar="DIR",
        help="your own groups",
    )
    command.add_argument("--config-name", "-cn", default="config", metavar="NAME", help="your own primary config")

"""predict, evaluate and export."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from tercet.data_modules.reading import files_of
from tercet.data_modules.reading.arrays import from_strings, to_strings
from tercet.data_modules.reading.typing.native import native_kind
from tercet.data_modules.sources import fingerprint
from tercet.data_modules.table import ReadOptions, Values, fold
from tercet.data_modules.writing import write_table
from tercet.errors import ConfigError, StorageError
from tercet.model import Model, load
from tercet.prediction import BY_WORDS, NO_PREDICTION, Prediction
from tercet.progress import progress_hidden
from tercet.storage.folder import HISTORY, PREDICTIONS, RESULT, TRIALS, read_result, to_json
from tercet.storage.model_files import find_model
from tercet.storage.row_files import as_arrow, with_background
from tercet.terminal.text import notice, say, table, visible
from tercet.trainers.own.user_code import import_class
from tercet.trainers.predictor import Predictor

READING_KEYS = [f"data.{name}" for name in ReadOptions.__dataclass_fields__]
WORDINGS = {NO_PREDICTION: NO_PREDICTION, BY_WORDS: "unseen values that were read by their words"}


def predict(arguments: Namespace) -> None:
    model = _load(arguments)
    predictor = with_background(model.predictor, model.run_folder) if arguments.explain else model.predictor
    if not (arguments.row or arguments.words) or (arguments.row and not all(map(_is_setting, arguments.words))):
        raise ConfigError("Give either a FILE, or one row as --row COLUMN=VALUE ...")
    source, options = _row(arguments, list(predictor.types)) if arguments.row else _file(arguments.words)
    output: Path | None = arguments.output
    if output and output.exists() and isinstance(source, str) and any(map(output.samefile, files_of(source))):
        raise ConfigError(f"--output {output} is the input, which is never overwritten. Choose another name.")
    if output and output.name in (PREDICTIONS, HISTORY, TRIALS) and output.with_name(RESULT).exists():
        raise ConfigError(f"--output {output} belongs to that run, and is never overwritten. Choose another name.")
    prediction = Prediction(predictor, source, options, arguments.interval)
    in_words = arguments.explain and arguments.row
    added = (
        _explained(prediction, predictor, in_words)
        if arguments.explain
        else map(prediction.columns, prediction.chunks())
    )
    batches = _joined(prediction, added)
    if in_words and not output:
        notes = next(batches).columns[-1].to_pylist()[0]
        where = f"({notes})"
    else:
        write_table(_for_terminal(batches) if output is None and sys.stdout.isatty() else batches, output)
        where = "See the notes column."
    n_rows = prediction.table.n_rows
    if skipped := [f"{count:,} {reason}" for reason, count in prediction.table.skipped.items() if count]:
        notice(f"Note: Skipped lines: {', '.join(skipped)}.")
    _note_doubts(prediction, where)
    if output:
        notice(f"Wrote {n_rows:,} rows to {output}")


def evaluate(arguments: Namespace) -> None:
    prediction = Prediction(_load(arguments).predictor, *_file(arguments.words))
    metrics, rows = prediction.evaluate()
    if arguments.json:
        say(to_json(metrics | {"rows": rows}), end="")
    else:
        say(table(["rows", *metrics], [[rows["scored"], *metrics.values()]], left=(), digits=7))
    _note_doubts(prediction, "`tercet predict` names their columns.")
    if _was_trained_on(arguments.run, arguments.words[0]):
        notice("Note: The model was trained on this table, so these scores flatter it. Trust its run's test scores.")
    if left_out := [f"{count:,} with {why}" for why, count in rows.items() if why not in ("read", "scored")]:
        notice(f"Note: Of {rows['read']:,} rows, these were not scored: {', '.join(left_out)}.")


def export(arguments: Namespace) -> None:
    _load(arguments).export(arguments.output)
    notice(f"Wrote {arguments.output}")


def _was_trained_on(run: Path, source: str) -> bool:
    folder = find_model(run).parent
    with suppress(StorageError):  # a model may have been moved out of its run
        return bool(read_result(folder).get("fingerprint") == fingerprint([source]))
    return False


def _note_doubts(prediction: Prediction, where: str) -> None:
    for remark in prediction.remarks():
        notice(f"Note: {remark}")
    if counts := +prediction.counts:
        listed = [f"{n:,} with {WORDINGS.get(kind, f'{kind} values')}" for kind, n in counts.items()]
        notice(f"Note: Of {prediction.table.n_rows:,} rows, {', '.join(listed)}. {where}")


def _load(arguments: Namespace) -> Model:
    name = arguments.model_class
    model = load(arguments.run, import_class(name, arguments.config_dir) if name else None, arguments.allow)
    return model if arguments.threshold is None else model.with_threshold(arguments.threshold)


def _file(words: list[str]) -> tuple[str, ReadOptions | None]:
    if not words:
        raise ConfigError("Name the FILE.")
    return words[0], _read_options(words[1:])


def _is_setting(word: str) -> bool:
    return word.partition("=")[0] in READING_KEYS


def _read_options(settings: list[str]) -> ReadOptions | None:
    if not settings:
        return None
    from tercet.config.compose import Request

    request = Request(settings)
    if others := [key for key in request.overrides if key not in READING_KEYS]:
        raise ConfigError(f"{others[0]} cannot be set here; only {', '.join(READING_KEYS)} can.")
    return request.config().settings.data.read_options


def _row(arguments: Namespace, names: list[str]) -> tuple[dict[str, list[str]], ReadOptions | None]:
    row, settings = {}, list(arguments.words)
    for pair in arguments.row:
        if "=" not in pair:
            raise ConfigError(f"--row takes COLUMN=VALUE, not {pair!r}. Put a name with spaces in quotes.")
        name = max((name for name in names if pair.startswith(f"{name}=")), key=len, default=pair.partition("=")[0])
        if name in row:
            raise ConfigError(f"--row gives {name!r} twice.")
        if name not in names and _is_setting(pair):
            settings.append(pair)
        else:
            row[name] = [pair[len(name) + 1 :]]
    return row, _read_options(settings)


def _explained(prediction: Prediction, predictor: Predictor, in_words: bool) -> Iterator[dict[str, Values]]:
    """The new columns of each chunk. `in_words` also prints the explanation of its one row."""
    names = predictor.encoder.columns
    for predicted, explanation in prediction.explanations():
        columns = prediction.columns(predicted)
        notes = columns.pop("notes")
        if in_words:
            from tercet.terminal.explanations import describe_row  # brings OmegaConf

            row, baseline = {name: predicted.columns[name] for name in names}, float(explanation.baseline[0])
            say(describe_row(predictor.scorer.target, row, predicted.outputs, baseline, explanation.effects[0]))
        yield columns | explanation.as_columns(names) | {"notes": notes}


def _joined(prediction: Prediction, new_columns: Iterator[dict[str, Values]]) -> Iterator[Any]:
    """The input's cells as they were, then the new columns, under names that the input does not have."""
    for cells, columns in zip(prediction.table.cells(), new_columns, strict=True):
        added, names = as_arrow(columns), cells.column_names
        for name in added.column_names:
            taken, free, number = set(map(fold, names)), name, 1
            while fold(free) in taken:
                free = f"{name}_{(number := number + 1)}"
            names.append(free)
        yield pa.Table.from_arrays([*cells.columns, *added.columns], names=names)


def _for_terminal(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """With control characters spelt out, so that no cell can steer the terminal."""

    def shown(column: Any) -> Any:
        if native_kind(column):
            return column
        return from_strings([visible(text or "") for text in to_strings(column.combine_chunks()).to_pylist()])

    for batch in batches:
        with progress_hidden():  # while the caller prints it
            yield pa.Table.from_arrays(list(map(shown, batch.columns)), names=list(map(visible, batch.column_names)))

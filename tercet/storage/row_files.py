"""The files of a run that hold rows of the table: predictions.csv, and the sample that the report draws from."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import safetensors.numpy

from tercet.data_modules.columns.target import Target
from tercet.data_modules.dataset import TEST, TRAIN, VALID, Dataset
from tercet.data_modules.encoding.background import EncodedMeans, StoredColumn, TypicalRows
from tercet.data_modules.encoding.fitted import Encoding, scaled_targets
from tercet.data_modules.sample import Sample, spread_rows
from tercet.data_modules.table import Array, Labels, Values
from tercet.data_modules.writing import arrow_column, write_table
from tercet.errors import StorageError
from tercet.storage.folder import PREDICTIONS, reading, write_file
from tercet.trainers.metrics import predicted_classes, probabilities
from tercet.trainers.predictor import Predictor
from tercet.trainers.scoring import HeldOut, Scores
from tercet.trainers.shapley import centred

MAX_PREDICTIONS = 100_000
N_SCALED_ROWS = 5
SAMPLE = "sample.safetensors"
JUDGED = "judged."  # before the names of the second sample in that file


def prediction_columns(target: Target, outputs: Array) -> dict[str, Values]:
    if not target.classes:
        return {"prediction": target.backward(outputs[:, 0])}
    shares = probabilities(outputs).T
    chosen = predicted_classes(target, outputs).astype(np.int32)
    columns: dict[str, Values] = {"prediction": Labels(chosen, target.classes)}
    return columns | {f"probability_{name}": share for name, share in zip(target.classes, shares, strict=True)}


def as_arrow(columns: dict[str, Values]) -> pa.Table:
    return pa.Table.from_arrays(list(map(arrow_column, columns.values())), names=list(columns))


def save_predictions(
    folder: Path, dataset: Dataset, target: Target, outputs: Array, out_of_fold: HeldOut | None
) -> dict[str, int]:
    """Gives how many rows were held out, and how many of them were written. `target` has the model's threshold."""
    held = (dataset.part == VALID) | (dataset.part == TEST)
    rows = dataset.remember("predicted rows", lambda: spread_rows(held, MAX_PREDICTIONS))  # for a sweep's trials
    n_held, n_main = np.count_nonzero(held), dataset.tables.main.n_rows
    outputs = outputs[rows]
    if out_of_fold:
        shown = spread_rows(np.ones(len(out_of_fold.rows), dtype=bool), MAX_PREDICTIONS)
        shown = shown[np.argsort(out_of_fold.rows[shown])]
        rows, outputs = np.append(rows, out_of_fold.rows[shown]), np.vstack([outputs, out_of_fold.outputs[shown]])
        n_held += len(out_of_fold.rows)
    splits = np.select([dataset.part[rows] == VALID, dataset.part[rows] == TEST], [0, 1], 2).astype(np.int32)
    columns: dict[str, Values] = {
        "row": np.where(rows < n_main, rows, rows - n_main) + 1,
        "split": Labels(splits, ("valid", "test", "out_of_fold")),
        "actual": Labels(dataset.y[rows].astype(np.int32), target.classes) if target.classes else dataset.y[rows],
        **prediction_columns(target, outputs),
    }
    write_table([as_arrow(columns)], folder / PREDICTIONS)
    return {"held_out": int(n_held), "written": len(rows)}


def save_sample(folder: Path, scores: Scores, encoding: Encoding, dataset: Dataset) -> None:
    assert scores.sample
    samples = {"": scores.sample} | ({JUDGED: scores.judged} if scores.judged else {})

    def rows() -> dict[str, Array]:
        found = {prefix + name: array for prefix in samples for name, array in _row_tensors(samples[prefix]).items()}
        return found | _scaled_rows(samples[""], encoding, dataset)

    outputs = {f"{prefix}outputs": sample.outputs for prefix, sample in samples.items()}
    tensors = dataset.remember(("sample", encoding), rows) | outputs  # a sweep's trials differ only in their outputs
    if scores.confusion is not None:
        tensors["confusion"] = scores.confusion
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    write_file(folder / SAMPLE, safetensors.numpy.save(contiguous))


def _row_tensors(sample: Sample) -> dict[str, Array]:
    stored = {name: StoredColumn.from_values(values) for name, values in sample.columns.items()}
    index = json.dumps({name: column.levels for name, column in stored.items()}).encode()
    tensors = {"rows": sample.rows, "part": sample.part, "y": sample.y}
    tensors |= {f"column{number}": column.numbers for number, column in enumerate(stored.values())}
    return tensors | {"index": np.frombuffer(index, np.uint8)}


def _scaled_rows(sample: Sample, encoding: Encoding, dataset: Dataset) -> dict[str, Array]:
    """The first training rows as the model saw them. A saved linear model no longer knows its scaling."""
    first = np.flatnonzero(sample.part == TRAIN)[:N_SCALED_ROWS]
    x = encoding.encoder.encode({name: values[first] for name, values in sample.columns.items()})
    scaled = np.column_stack([encoding.feature_scaling.apply(x), scaled_targets(dataset, encoding, sample.rows[first])])
    names = json.dumps([*encoding.encoder.names, dataset.target.column]).encode()
    return {"scaled": scaled, "scaled_rows": sample.rows[first], "scaled_names": np.frombuffer(names, np.uint8)}


def load_scaled_rows(folder: Path) -> tuple[Array, dict[str, Values]]:
    """Their numbers in the table, and their encoded columns with the target last."""
    with reading(folder / SAMPLE), safetensors.safe_open(folder / SAMPLE, "numpy") as file:
        names = json.loads(file.get_tensor("scaled_names").tobytes())
        return file.get_tensor("scaled_rows"), dict(zip(names, file.get_tensor("scaled").T, strict=True))


def load_sample(folder: Path, prefix: str = "") -> Sample:
    with reading(folder / SAMPLE), safetensors.safe_open(folder / SAMPLE, "numpy") as file:
        index = json.loads(file.get_tensor(f"{prefix}index").tobytes())
        columns = {
            name: StoredColumn(file.get_tensor(f"{prefix}column{number}"), levels).values
            for number, (name, levels) in enumerate(index.items())
        }
        rows, part, y, outputs = (file.get_tensor(prefix + name) for name in ("rows", "part", "y", "outputs"))
        return Sample(rows, part, y, outputs, columns)


def load_judged(folder: Path) -> tuple[Sample | None, Array | None]:
    """The `judged` rows and the `confusion` of the run's `Scores`. Format 1 has neither."""
    with reading(folder / SAMPLE), safetensors.safe_open(folder / SAMPLE, "numpy") as file:
        names = file.keys()
        confusion = file.get_tensor("confusion") if "confusion" in names else None
    return load_sample(folder, JUDGED) if f"{JUDGED}index" in names else None, confusion


def with_background(predictor: Predictor, run_folder: Path | None) -> Predictor:
    """Ready to explain. Its run's sample centres the background of a trial, and gives a model of format 1 one."""
    background, encoder = predictor.background, predictor.encoder
    if background and not (isinstance(background, TypicalRows) and background.offsets is None):
        return predictor
    sample = load_sample(run_folder) if run_folder and (run_folder / SAMPLE).exists() else None
    if not sample or not sample.columns.keys() >= set(encoder.columns):
        if background:
            return predictor
        raise StorageError(f"This model is of format 1, so explaining it needs the {SAMPLE} of its run beside model/.")
    train = sample[np.flatnonzero(sample.part == TRAIN)]
    if predictor.line:
        return replace(predictor, background=EncodedMeans(encoder.encode(train.columns).mean(axis=0)))
    background = background or TypicalRows.like(train.columns, train.y, encoder)
    return centred(replace(predictor, background=background), train.columns)

"""The files of a run that hold rows of the table: predictions.csv, and the sample that the report draws from."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import safetensors.numpy

from tercet.data_modules.columns.target import Target
from tercet.data_modules.dataset import TEST, TRAIN, VALID, Dataset
from tercet.data_modules.encoding.matrix import Encoding, scaled_targets
from tercet.data_modules.sample import Sample, spread_rows
from tercet.data_modules.table import Array, Labels, Values
from tercet.data_modules.writing import arrow_column, write_table
from tercet.storage.folder import PREDICTIONS, reading, write_file
from tercet.trainers.metrics import predicted_classes, probabilities
from tercet.trainers.scoring import HeldOut

MAX_PREDICTIONS = 100_000
N_SCALED_ROWS = 5
SAMPLE = "sample.safetensors"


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
    rows, n_held, n_main = spread_rows(held, MAX_PREDICTIONS), np.count_nonzero(held), dataset.tables.main.n_rows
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


def save_sample(folder: Path, sample: Sample, encoding: Encoding, dataset: Dataset) -> None:
    tensors = {"rows": sample.rows, "part": sample.part, "y": sample.y, "outputs": sample.outputs}
    index: dict[str, list[str] | None] = {}
    for number, (name, values) in enumerate(sample.columns.items()):
        if isinstance(values, Labels):
            used, codes = np.unique(np.append(values.codes, -1), return_inverse=True)
            index[name], stored = [values.levels[code] for code in used[1:]], (codes[:-1] - 1).astype(np.int32)
        else:
            index[name], stored = None, values.view(np.int64) if values.dtype.kind == "M" else values
        tensors[f"column{number}"] = stored
    tensors["index"] = np.frombuffer(json.dumps(index).encode(), np.uint8)
    tensors |= _scaled_rows(sample, encoding, dataset)
    write_file(folder / SAMPLE, safetensors.numpy.save({key: np.ascontiguousarray(of) for key, of in tensors.items()}))


def _scaled_rows(sample: Sample, encoding: Encoding, dataset: Dataset) -> dict[str, Array]:
    """The first training rows as the model saw them. A saved linear model no longer knows its scaling."""
    first = np.flatnonzero(sample.part == TRAIN)[:N_SCALED_ROWS]
    x = encoding.encoder.encode({name: values[first] for name, values in sample.columns.items()})
    scaled = np.column_stack([encoding.of_features.apply(x), scaled_targets(dataset, encoding, sample.rows[first])])
    names = json.dumps([*encoding.encoder.names, dataset.target.column]).encode()
    return {"scaled": scaled, "scaled_rows": sample.rows[first], "scaled_names": np.frombuffer(names, np.uint8)}


def load_scaled_rows(folder: Path) -> tuple[Array, dict[str, Values]]:
    """Their numbers in the table, and their encoded columns with the target last."""
    with reading(folder / SAMPLE), safetensors.safe_open(folder / SAMPLE, "numpy") as file:
        names = json.loads(file.get_tensor("scaled_names").tobytes())
        return file.get_tensor("scaled_rows"), dict(zip(names, file.get_tensor("scaled").T, strict=True))


def load_sample(folder: Path) -> Sample:
    with reading(folder / SAMPLE):
        tensors = safetensors.numpy.load((folder / SAMPLE).read_bytes())
        columns: dict[str, Values] = {}
        for number, (name, levels) in enumerate(json.loads(tensors["index"].tobytes()).items()):
            stored = tensors[f"column{number}"]
            dates_or_numbers = stored.view("datetime64[s]") if stored.dtype == np.int64 else stored
            columns[name] = dates_or_numbers if levels is None else Labels(stored, levels)
        return Sample(tensors["rows"], tensors["part"], tensors["y"], tensors["outputs"], columns)

"""Members for the tests of the loop, its plans and its stopping."""

import math

import numpy as np

from tercet.data_modules.encoding.matrix import Rows
from tercet.trainers.losses import SquaredError
from tercet.trainers.member import Member, StackKind
from tercet.trainers.shape import Shape

SHAPE = Shape(5, (33, 17))


def new_kind(backend="numpy", dtype="float64", batch_size=16):
    return StackKind(backend, "cpu", dtype, SHAPE, SquaredError(), "adam", 0.999, batch_size)


def new_rows(dtype="float64", weight=None):
    x = np.random.default_rng(0).normal(size=(100, SHAPE.d_in)).astype(dtype)
    return Rows(x, np.sin(x).sum(axis=1), weight)


def new_member(rows, seed=0, **changes):
    settings = {
        "train": np.arange(70),
        "valid": np.arange(70, 100),
        "start": np.random.default_rng(seed).normal(0, 0.2, SHAPE.n_weights).astype(rows.x.dtype),
        "lr": 0.01,
        "momentum": 0.9,
        "schedule": "constant",
        "warmup": 0.0,
        "decay": 0.0,
        "clip": math.inf,
        "epochs": 10,
        "patience": None,
        "monitor": "loss",
        "average": 0.0,
        "unit": 1.0,
        "valid_unit": 1.0,
    }
    return Member(rows, seed=(seed,), **settings | changes)

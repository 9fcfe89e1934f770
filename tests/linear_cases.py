"""A table with a target for each loss, and statsmodels' results under tercet's names."""

import re

import numpy as np
import pandas as pd

ALL_ROWS = "data.test_size=0"
FEATURES = "data.features=[a,b,kind]"


def claims_table(n_rows=400):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "a": random.normal(size=n_rows),
            "b": random.normal(1000, 50, n_rows),
            "kind": random.choice(["east", "north", "west"], n_rows),
            "years": random.uniform(0.2, 3, n_rows),
            "w": random.uniform(0.5, 2, n_rows),
            "firm": random.integers(25, size=n_rows),
        }
    )
    signal = 0.5 * table.a - (table.b - 1000) / 200 + 0.6 * (table.kind == "west")
    mean = table.years * np.exp(signal + random.normal(0, 0.3, 25)[table.firm])
    counts = random.poisson(mean)
    return table.assign(
        poisson=counts,
        gamma=random.gamma(3, 500 * mean),
        tweedie=random.gamma(2 * counts, 100),
        mse=signal + random.normal(size=n_rows) * (1 + table.a.abs()),
        logistic=(signal + random.logistic(size=n_rows) > 0).astype(int),
        softmax=np.array(list("pqr"))[(np.outer(signal, [0, 1, -1]) + random.gumbel(size=(n_rows, 3))).argmax(axis=1)],
    )


def with_target(name, **arguments):
    return claims_table(**arguments).rename(columns={name: "y"})


def by_our_names(series):
    names = [re.sub(r"\[(?:T\.)?(.*?)\]", r"=\1", name).replace("Intercept", "intercept") for name in series.index]
    return dict(zip(names, series, strict=True))


def line_of(section):
    """With the intercept, and without reference levels."""
    return {
        name: value for name, value in ({"intercept": section["intercept"]} | section["coefficients"]).items() if value
    }

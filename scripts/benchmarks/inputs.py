"""Generated tables."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

PENALTIES = [2.0**-power for power in range(16)]
LETTERS = str.maketrans("0123456789", "ghijklmnop")
ROW_GROUP = 2**20  # as pandas writes them


def numbers(n_rows, n_columns, seed=0, dtype=np.float64):
    random = np.random.default_rng(seed)
    x = random.standard_normal((n_rows, n_columns), dtype)
    return x, (x @ np.random.default_rng(0).standard_normal(n_columns) + random.standard_normal(n_rows)).astype(dtype)


def correlated_classes(n_rows, n_columns, n_classes):
    """Standardised columns that share five factors, as measurements of one thing do."""
    random = np.random.default_rng(3)
    x = random.standard_normal((n_rows, 5)) @ random.standard_normal((5, n_columns)) + numbers(n_rows, n_columns)[0]
    x /= x.std(axis=0)
    return x, (x @ random.normal(0, 0.3, (n_columns, n_classes)) + random.gumbel(size=(n_rows, n_classes))).argmax(1)


def write_parquet(path, n_rows, n_columns):
    names = [*(f"x{number}" for number in range(n_columns)), "y"]
    with pq.ParquetWriter(path, pa.schema([(name, pa.float64()) for name in names])) as writer:
        for start in range(0, n_rows, ROW_GROUP):
            x, y = numbers(min(ROW_GROUP, n_rows - start), n_columns, start + 1)
            writer.write_table(pa.table([*x.T, y], names))


def mixed(n_rows, n_numbers=8, n_categories=3, n_levels=8):
    x, y = numbers(n_rows, n_numbers, 1)
    table, random = pd.DataFrame(x.round(4)).add_prefix("x"), np.random.default_rng(2)
    for number in range(n_categories):
        codes = random.integers(n_levels, size=n_rows)
        table[f"kind{number}"] = np.array([f"level{code}" for code in range(n_levels)], dtype=object)[codes]
        y = y + np.sin(codes)
    return table.assign(y=y.round(4))


def sentences(n_rows, random):
    """Texts of 20 words, which are as unevenly common as real ones, and what each text adds to a target."""
    words, pushes = np.array([f"w{word:x}".translate(LETTERS) for word in range(20_000)]), random.normal(size=20_000)
    picked = random.zipf(1.2, (n_rows, 20)) % len(words)
    return [" ".join(row) for row in words[picked].tolist()], pushes[picked].sum(axis=1) / 3


def with_signal(n_rows, n_columns):
    """Independent columns, a combination of them with a standard deviation near 1, and a generator for noise."""
    x, random = numbers(n_rows, n_columns, 1)[0], np.random.default_rng(2)
    return x, x @ random.standard_normal(n_columns) / np.sqrt(n_columns), random

"""A data module of your own: any function that returns a DataFrame. This one queries a SQLite database.

    python examples/own_data/shop.py
    tercet train --config-dir examples/own_data/conf data=shop

The first line makes shop.db in the working directory. conf/data/shop.yaml names `read_query` and its arguments.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd


def read_query(path: str, query: str) -> pd.DataFrame:
    # Read-only, because SQLite would otherwise create an empty database for a mistyped path.
    with closing(sqlite3.connect(f"{Path(path).resolve().as_uri()}?mode=ro", uri=True)) as database:
        return pd.read_sql_query(query, database)


def create_database(path: str, n_orders: int = 500) -> None:
    random = np.random.default_rng(0)
    customers = pd.DataFrame({"id": range(30), "region": ["city", "suburb", "island"] * 10})
    orders = pd.DataFrame({"customer": random.integers(30, size=n_orders), "kg": random.gamma(2, 3, n_orders)})
    journey = customers["region"].map({"city": 8, "suburb": 14, "island": 40}).to_numpy()[orders["customer"]]
    orders["hours"] = journey + 0.5 * orders["kg"] + random.standard_normal(n_orders)
    with closing(sqlite3.connect(path)) as database:
        customers.to_sql("customers", database, index=False)
        orders.to_sql("orders", database, index=False)


if __name__ == "__main__":
    create_database("shop.db")

"""Tables of many chunks take faster and streamed paths, and must give what one pass in memory gives."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from sklearn.model_selection import train_test_split

from tercet.trainers.linear import summarise

N_ROWS = 120_000


def wide_table(closeness=1.0):
    random = np.random.default_rng(0)
    x = random.normal(size=(N_ROWS, 1)) + closeness * random.normal(size=(N_ROWS, 36))
    table = pd.DataFrame(x + np.arange(36) * closeness).add_prefix("x").assign(kind=random.choice(list("uvw"), N_ROWS))
    return table.assign(y=x @ random.normal(size=36) + (table.kind == "v") + random.normal(size=N_ROWS))


def assert_matches_statsmodels(result, table):
    rows, held = train_test_split(table.dropna(subset="y"), test_size=0.2, random_state=42)
    means, gaps = rows.filter(like="x").mean(), [name for name in rows.filter(like="x") if rows[name].isna().any()]

    def design(part):
        flags = part[gaps].isna().add_suffix(":missing")
        levels = pd.get_dummies(part.kind, prefix="kind", prefix_sep="=", drop_first=True)
        return pd.concat([part.filter(like="x").fillna(means), flags, levels], axis=1).assign(intercept=1).astype(float)

    reference = sm.OLS(rows.y, design(rows)).fit(method="qr")
    exact = result["exact"]
    assert exact["coefficients"] | {"intercept": exact["intercept"]} == approx(dict(reference.params), 1e-7)
    assert exact["standard_errors"] == approx(dict(reference.bse), 1e-8)
    assert exact["residuals"]["median"] == approx(reference.resid.median(), abs=1e-8)
    assert result["metrics"]["test"]["mae"] == approx((reference.predict(design(held)) - held.y).abs().mean(), 1e-9)


@pytest.mark.parametrize(("closeness", "by_qr"), [(1, False), (3e-3, True)])
def test_cross_products_are_used_only_where_the_conditioning_allows(train, monkeypatch, closeness, by_qr):
    calls, qr = [], summarise.summarise
    monkeypatch.setattr(summarise, "summarise", lambda *arguments: calls.append(1) or qr(*arguments))
    (table := wide_table(closeness)).to_parquet("table.parquet")
    assert_matches_statsmodels(train("table.parquet", "--target", "y").result, table)
    assert bool(calls) == by_qr


def test_a_folder_whose_last_file_brings_gaps_and_a_new_level(train, tmp_path):
    table = wide_table()
    table.loc[N_ROWS - 900 :: 3, "x3"] = np.nan
    table.loc[N_ROWS - 500 :: 7, "kind"] = "z"
    table.loc[5::1000, "y"] = np.nan
    (tmp_path / "parts").mkdir()
    for number in range(3):
        table[number * 40_000 : (number + 1) * 40_000].to_parquet(f"parts/{number}.parquet", index=False)
    run = train("parts", "--target", "y", "backend=torch")
    assert_matches_statsmodels(run.result, table)
    assert run.result["exact"]["gap"] < 1e-15 and run.result["rows"]["dropped"] == {"missing": 120}

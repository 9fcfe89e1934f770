import numpy as np
import pandas as pd
import pytest

import tercet
from tercet.data_modules.encoding.dates import date_part


def test_parts_are_those_of_pandas():
    times = pd.to_datetime(np.random.default_rng(0).integers(-5 * 10**9, 5 * 10**9, 2000), unit="s")
    dates = np.append(times.to_numpy("datetime64[s]"), np.datetime64("NaT", "s"))
    expected = {
        "weekday": times.day_of_week,
        "Sunday": times.day_of_week == 6,
        "hour_of_day": times.hour,
        "minute_of_day": 60 * times.hour + times.minute,
        "day_of_month": times.day - 1,
        "day_of_year": 31 * (times.month - 1) + times.day - 1,
    }
    for part, values in expected.items():
        np.testing.assert_array_equal(date_part(dates, part), [*values, np.nan])


@pytest.mark.parametrize("model", ["linear", "mlp"])
@pytest.mark.parametrize(("frequency", "has_weekdays"), [("MS", False), ("BME", False), ("B", True)])
def test_monthly_dates_get_no_weekday_however_many_rows_they_have(model, frequency, has_weekdays, tmp_path):
    dates = pd.date_range("2020-01-01", periods=36, freq=frequency).repeat(20)
    table = pd.DataFrame({"date": dates, "y": np.random.default_rng(0).normal(size=len(dates))})
    run = tercet.train(table, "y", [f"model={model}", "trainer.epochs=1", "report=false"], out=tmp_path / "run")
    assert ("date:Tuesday" in run.model.predictor.encoder.names) == has_weekdays

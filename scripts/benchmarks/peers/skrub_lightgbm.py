"""The arena's peer: skrub's TableVectorizer before LightGBM. It is told the ids and dates, which tercet is not."""

import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from skrub import TableVectorizer, ToCategorical

from benchmarks.peers import models

DATE_PARTS = ("year", "month", "day", "day_of_year", "day_of_week", "hour")


def test_error(train_file, test_file, facts, seed):
    train, test = pd.read_csv(train_file), pd.read_csv(test_file)
    x = pd.concat([train, test], ignore_index=True)
    y, classes = x.pop(facts["target"]), facts["task"] != "regression"
    y = pd.factorize(y)[0] if classes else y.to_numpy()
    for name in facts.get("ids", ()):
        x[name] = x[name].astype(str)
    for name in facts.get("dates", ()):
        dates = pd.to_datetime(x.pop(name), utc=True, format="mixed")
        x[f"{name} seconds"] = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        for part in DATE_PARTS:
            x[f"{name} {part}"] = getattr(dates.dt, part)
    x.columns = [f"column{place}" for place in range(x.shape[1])]
    vectorizer, n_train = TableVectorizer(low_cardinality=ToCategorical()), len(train)
    model = models.lightgbm(vectorizer.fit_transform(x[:n_train]), y[:n_train], classes, seed)
    x, y = vectorizer.transform(x[n_train:]), y[n_train:]
    return log_loss(y, model.predict_proba(x)) if classes else root_mean_squared_error(y, model.predict(x))

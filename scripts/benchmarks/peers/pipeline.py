"""A CSV file through pandas and a scikit-learn pipeline."""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd


def encoder():
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    return make_column_transformer(
        (
            make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )


def with_encoder(kind):
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline

    network = MLPRegressor(hidden_layer_sizes=(128, 128), max_iter=5, batch_size=256, early_stopping=True)
    return make_pipeline(
        encoder(), {"linear": LinearRegression(), "logistic": LogisticRegression(), "mlp": network}[kind]
    )


def train(x, y, kind, keeping=False):
    """With a held-out fifth. A sweep or a search encodes once, and scores each ridge fit on validation rows."""
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import train_test_split

    x, test_x, y, test_y = train_test_split(x, y, test_size=0.2, random_state=42)
    if kind not in ("sweep", "tune"):
        return with_encoder(kind).fit(x, y).score(test_x, test_y)
    x, valid_x, y, valid_y = train_test_split((fitted := encoder()).fit_transform(x), y, test_size=0.1)
    if keeping:
        parts = {"train": (x, y), "valid": (valid_x, valid_y), "test": (fitted.transform(test_x), test_y)}

    def score(l2):
        model = Ridge(l2 * len(x), solver="cholesky").fit(x, y)
        return keep({"l2": l2}, fitted, model, parts) if keeping else model.score(valid_x, valid_y)

    if kind == "sweep":
        return max(score(2.0**-power) for power in range(16))
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize")
    study.optimize(lambda trial: score(trial.suggest_float("l2", 1e-6, 10, log=True)), 32)
    return study.best_value


def keep(settings, fitted_encoder, model, parts):
    """Saves a trial's settings, scores, held-out predictions and model in a new folder. Gives its validation R²."""
    import joblib
    import yaml
    from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
    from sklearn.pipeline import make_pipeline

    folder, metrics = Path(tempfile.mkdtemp(dir=".")), (r2_score, root_mean_squared_error, mean_absolute_error)
    rows = {name: pd.DataFrame({"actual": y, "prediction": model.predict(x)}) for name, (x, y) in parts.items()}
    scores = {name: {metric.__name__: metric(*part.to_numpy().T) for metric in metrics} for name, part in rows.items()}
    (folder / "config.yaml").write_text(yaml.safe_dump(settings))
    (folder / "result.json").write_text(json.dumps(scores))
    pd.concat({name: rows[name] for name in ("valid", "test")}).to_csv(folder / "predictions.csv")
    joblib.dump(make_pipeline(fitted_encoder, model), folder / "model.joblib")
    return scores["valid"]["r2_score"]


def main(file, work):
    table = pd.read_csv(file)
    if work == "inspect":
        print(table.describe(include="all"))
        return
    x, y = table.drop(columns="y"), table.y
    if work not in ("predict", "evaluate"):
        print(train(x, y, work))
        return
    model = with_encoder("linear").fit(x[:200], y[:200])  # stands in for loading a model
    if work == "evaluate":
        print(model.score(x, y))
    else:
        table.assign(prediction=model.predict(x)).to_csv("out.csv", index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])

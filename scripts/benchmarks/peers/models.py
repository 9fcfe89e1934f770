"""The peers of the accuracy benchmarks. Each stops early on 15% of the training rows."""

import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.peers.pipeline import encoder

PATIENCE = 100
BOOSTING = {"learning_rate": 0.05, "n_estimators": 2000}


def test_error(name, train, test, target, seed):
    x = pd.concat([train, test], ignore_index=True)
    y = x.pop(target)
    classes = not pd.api.types.is_numeric_dtype(y)
    y = pd.factorize(y)[0] if classes else y.to_numpy()
    x.columns = [f"column{place}" for place in range(x.shape[1])]
    for column in x.select_dtypes(exclude="number"):
        x[column] = x[column].astype(str).fillna("missing").astype("category")
    model = globals()[name](x[: len(train)], y[: len(train)], classes, seed)
    x, y = x[len(train) :], y[len(train) :]
    return log_loss(y, model.predict_proba(x)) if classes else root_mean_squared_error(y, model.predict(x))


def _split(x, y, seed):
    x, valid_x, y, valid_y = train_test_split(x, y, test_size=0.15, random_state=seed)
    return {"X": x, "y": y, "eval_set": [(valid_x, valid_y)]}


def scikit_learn(x, y, classes, seed):
    network = (MLPClassifier if classes else MLPRegressor)(early_stopping=True, max_iter=500, random_state=seed)
    scaled = network if classes else TransformedTargetRegressor(network, transformer=StandardScaler())
    return make_pipeline(encoder(), scaled).fit(x, y)


def catboost(x, y, classes, seed):
    from catboost import CatBoostClassifier, CatBoostRegressor

    model = (CatBoostClassifier if classes else CatBoostRegressor)(
        random_seed=seed, verbose=0, allow_writing_files=False
    )
    categories = list(x.select_dtypes("category"))
    return model.fit(**_split(x, y, seed), cat_features=categories, early_stopping_rounds=PATIENCE)


def lightgbm(x, y, classes, seed):
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    model = (LGBMClassifier if classes else LGBMRegressor)(random_state=seed, verbose=-1, **BOOSTING)
    return model.fit(**_split(x, y, seed), callbacks=[early_stopping(PATIENCE, verbose=False)])


def xgboost(x, y, classes, seed):
    from xgboost import XGBClassifier, XGBRegressor

    settings = {"random_state": seed, "enable_categorical": True, "early_stopping_rounds": PATIENCE, **BOOSTING}
    return (XGBClassifier if classes else XGBRegressor)(**settings).fit(**_split(x, y, seed), verbose=False)

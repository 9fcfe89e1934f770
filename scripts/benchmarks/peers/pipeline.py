"""A CSV file through pandas and a scikit-learn pipeline."""

import sys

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


def main(file, work):
    table = pd.read_csv(file)
    if work == "describe":
        print(table.describe(include="all"))
        return
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from sklearn.model_selection import train_test_split
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline

    x, y = table.drop(columns="y"), table.y
    if work == "predict":  # fitting a few rows stands in for loading a model
        model = make_pipeline(encoder(), LinearRegression()).fit(x[:200], y[:200])
        table.assign(prediction=model.predict(x)).to_csv("out.csv", index=False)
        return
    network = MLPRegressor(hidden_layer_sizes=(128, 128), max_iter=5, batch_size=256, early_stopping=True)
    model = {"linear": LinearRegression(), "logistic": LogisticRegression(), "mlp": network}[work]
    x, test_x, y, test_y = train_test_split(x, y, test_size=0.2, random_state=42)
    print(make_pipeline(encoder(), model).fit(x, y).score(test_x, test_y))


if __name__ == "__main__":
    main(*sys.argv[1:])

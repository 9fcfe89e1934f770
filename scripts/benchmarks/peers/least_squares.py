"""A Parquet file through pandas and scikit-learn, with a held-out fifth."""

import sys

import pandas as pd
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import train_test_split

x = pd.read_parquet(sys.argv[1])
y = x.pop("y")
x, test_x, y, test_y = train_test_split(x, y, test_size=0.2, random_state=42)
model = Ridge(1e-9, solver="cholesky", copy_X=False) if sys.argv[2] == "Ridge" else LinearRegression(copy_X=False)
print(model.fit(x, y).score(test_x, test_y))

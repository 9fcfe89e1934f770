"""Linear regression in plain NumPy, with its gradient derived by hand.

It prints the losses of `tercet train experiment=textbook`.
"""

from importlib.resources import files

import numpy as np

RATE, EPOCHS = 0.01, 200

table = np.loadtxt(files("tercet") / "data_modules/tables/line.csv", delimiter=",", skiprows=1)
x, y = table[:, :1], table[:, 1]  # (rows, features) and (rows,)

weights = np.zeros(x.shape[1])
bias = 0.0

losses = []
for _ in range(EPOCHS):
    errors = x @ weights + bias - y
    losses.append(np.mean(errors**2))

    # The derivatives of the mean squared error by the weights and by the bias.
    weights_gradient = 2 * x.T @ errors / len(y)
    bias_gradient = 2 * errors.mean()

    weights -= RATE * weights_gradient
    bias -= RATE * bias_gradient

for epoch in range(0, EPOCHS, 20):
    print(f"epoch {epoch + 1:3}  loss {losses[epoch]:.6f}")
print(f"y = {weights[0]:.4f} x + {bias:.4f}")

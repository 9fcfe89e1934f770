"""Linear regression with PyTorch's `nn.Linear` and `torch.optim.SGD`.

It prints the losses of `tercet train experiment=textbook backend=torch`.
"""

from importlib.resources import files

import numpy as np
import torch
from torch import nn

RATE, EPOCHS = 0.01, 200

table = np.loadtxt(files("tercet") / "data_modules/tables/line.csv", delimiter=",", skiprows=1)
x, y = torch.tensor(table[:, :1]), torch.tensor(table[:, 1:])  # both (rows, 1)

model = nn.Linear(1, 1, dtype=torch.float64)
nn.init.zeros_(model.weight)
nn.init.zeros_(model.bias)
mean_squared_error = nn.MSELoss()
optimizer = torch.optim.SGD(model.parameters(), lr=RATE)

losses = []
for _ in range(EPOCHS):
    loss = mean_squared_error(model(x), y)
    losses.append(loss.item())

    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

for epoch in range(0, EPOCHS, 20):
    print(f"epoch {epoch + 1:3}  loss {losses[epoch]:.6f}")
print(f"y = {model.weight.item():.4f} x + {model.bias.item():.4f}")

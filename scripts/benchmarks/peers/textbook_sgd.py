"""The boston_sgd recipe as a PyTorch tutorial would write it."""

import sys

import pandas as pd
import torch

sys.modules["tensorflow"] = None  # SummaryWriter would load it if it is installed
from torch.utils.tensorboard import SummaryWriter  # noqa: E402

table = pd.read_csv(sys.argv[1])
x = torch.tensor(table[["INDUS", "RM", "LSTAT", "NOX", "DIS"]].to_numpy(), dtype=torch.float32)
y = torch.tensor(table[["MEDV"]].to_numpy(), dtype=torch.float32)
model, criterion = torch.nn.Linear(5, 1), torch.nn.MSELoss()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
with SummaryWriter() as writer:
    for epoch in range(1, 20_001):
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        writer.add_scalar("loss/train", loss.item(), epoch)
        if epoch % 500 == 0:
            print(epoch, loss.item())

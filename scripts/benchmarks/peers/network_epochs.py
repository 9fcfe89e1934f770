"""The same network in each peer. Prints when each epoch ended."""

import json
import sys
import time

import numpy as np


def make_data(shape):
    random = np.random.default_rng(0)
    x = random.standard_normal((shape["rows"], shape["features"]), np.float32)
    y = np.tanh(x[:, :8]) @ random.standard_normal(8) + 0.3 * random.standard_normal(len(x))
    return x, np.argsort(np.argsort(y)) * shape["classes"] // len(y) if shape["classes"] else (y / y.std()).astype("f")


def torch_network(d_in, d_out, width):
    from torch import nn

    return nn.Sequential(nn.Linear(d_in, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, d_out))


def tensorflow_network(d_in, d_out, width):
    import keras

    hidden = [keras.layers.Dense(width, "relu") for _ in range(2)]
    return keras.Sequential([keras.Input((d_in,)), *hidden, keras.layers.Dense(d_out)])


def torch_parts(shape, x, y):
    import torch
    from torch import nn

    classes, device = shape["classes"], shape["device"]
    model = torch_network(x.shape[1], classes or 1, shape["width"]).to(device)
    optimizer = torch.optim.Adam(model.parameters(), shape.get("lr", 3e-3), fused=True)
    criterion = nn.CrossEntropyLoss() if classes else nn.MSELoss()
    x, y = (torch.as_tensor(array, device=device) for array in (x, y if classes else y[:, None]))
    return model, optimizer, criterion, x, y


def loader_of(shape, x, y):
    from torch.utils.data import DataLoader, TensorDataset

    return DataLoader(TensorDataset(x, y), shape["batch"], shuffle=True)


def train_epoch(model, optimizer, criterion, batches):
    total = 0
    for x, y in batches:
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        total += loss.detach()
    return float(total)


def data_loader(shape, x, y, ended):
    *parts, x, y = torch_parts(shape, x, y)
    for _ in range(shape["epochs"]):
        ended(train_epoch(*parts, loader_of(shape, x, y)))


def tuned_torch(shape, x, y, ended):
    import torch

    *parts, x, y = torch_parts(shape, x, y)
    for _ in range(shape["epochs"]):
        order = torch.randperm(len(x), device=x.device)
        ended(train_epoch(*parts, zip(x[order].split(shape["batch"]), y[order].split(shape["batch"]), strict=True)))


def lightning(shape, x, y, ended, ready_batches=False):
    from lightning import LightningModule, Trainer
    from torch.utils.data import DataLoader

    model, optimizer, criterion, x, y = torch_parts(shape, x, y)

    class Module(LightningModule):
        def training_step(self, batch):
            return criterion(model(batch[0]), batch[1])

        def configure_optimizers(self):
            return optimizer

        def on_train_epoch_end(self):
            ended()

    batches = list(loader_of(shape, x, y)) if ready_batches else loader_of(shape, x, y)
    Trainer(accelerator="cpu", max_epochs=shape["epochs"], barebones=True).fit(
        Module(), DataLoader(batches, None) if ready_batches else batches
    )


def lightning_ready_batches(shape, x, y, ended):
    lightning(shape, x, y, ended, ready_batches=True)


def keras_plain(shape, x, y, ended, xla=False, steps_per_execution=50):
    import keras

    model = tensorflow_network(x.shape[1], shape["classes"] or 1, shape["width"])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True) if shape["classes"] else "mse"
    model.compile(keras.optimizers.Adam(3e-3), loss, jit_compile=xla, steps_per_execution=steps_per_execution)
    callback = keras.callbacks.LambdaCallback(on_epoch_end=ended)
    model.fit(x, y, shape["batch"], shape["epochs"], verbose=0, callbacks=[callback])


def keras_default(shape, x, y, ended):
    keras_plain(shape, x, y, ended, xla="auto", steps_per_execution=1)


def keras_xla(shape, x, y, ended):
    keras_plain(shape, x, y, ended, xla=True)


def scikit_learn(shape, x, y, ended):
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    class Timed(MLPClassifier if shape["classes"] else MLPRegressor):
        def _update_no_improvement_count(self, *_):  # called once an epoch
            ended()

    sizes = {"hidden_layer_sizes": [shape["width"]] * 2, "batch_size": shape["batch"], "max_iter": shape["epochs"]}
    Timed(learning_rate_init=3e-3, **sizes).fit(x, y)


if __name__ == "__main__":
    shape, ends = json.loads(sys.argv[2]), []
    globals()[sys.argv[1]](shape, *make_data(shape), lambda *_: ends.append((len(ends), time.perf_counter())))
    print(json.dumps(ends))

"""A plain Hydra application around a PyTorch DataLoader loop. Without `lr`, its job is empty."""

import hydra
from network_epochs import data_loader, make_data

SHAPE = {"rows": 5120, "features": 16, "width": 64, "batch": 256, "classes": 0, "epochs": 20, "device": "cpu"}


@hydra.main(version_base="1.3")
def main(config):
    if "lr" in config:
        data_loader(SHAPE | {"lr": config.lr}, *make_data(SHAPE), lambda _: None)


if __name__ == "__main__":
    main()

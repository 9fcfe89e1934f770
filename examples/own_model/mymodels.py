"""A model of your own: a PyTorch module that maps (rows, d_in) to (rows, d_out).

    tercet train --config-dir examples/own_model/conf model=mine out=mine
    tercet evaluate mine data_modules/tables/boston.csv --config-dir examples/own_model/conf --model-class mymodels.Net

conf/model/mine.yaml names the class and its arguments. tercet adds `d_in` and `d_out`.
"""

from torch import Tensor, nn


class Net(nn.Module):
    """Residual blocks with batch normalisation."""

    def __init__(self, d_in: int, d_out: int, width: int, n_blocks: int, dropout: float = 0.1) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(d_in, width), nn.Linear(width, d_out)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm1d(width), nn.Linear(width, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, width)
            )
            for _ in range(n_blocks)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for block in self.blocks:
            x = x + block(x)
        outputs: Tensor = self.last(x)
        return outputs

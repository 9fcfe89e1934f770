"""A transformer over feature tokens, in PyTorch, after Gorishniy and others (2021).

tercet train data=tips --config-dir examples/feature_tokens/conf model=tokens
"""

import torch
from torch import Tensor, nn


class Transformer(nn.Module):
    """Each number and each category becomes a token. One more token attends to them, and gives the output."""

    def __init__(self, d_in: int, d_out: int, cardinalities: list[int], width: int, n_layers: int, dropout: float):
        super().__init__()
        self.slopes, self.intercepts = (nn.Parameter(torch.randn(d_in, width) / width**0.5) for _ in range(2))
        # All categories share one table, in which each has its own range. Row 0 is the output's token.
        self.table = nn.Embedding(1 + sum(cardinalities), width)
        nn.init.normal_(self.table.weight, std=0.02)
        self.register_buffer("starts", torch.tensor([0, 1, *cardinalities]).cumsum(0)[:-1])
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(width, 4, 2 * width, dropout, "gelu", batch_first=True, norm_first=True)
                for _ in range(n_layers)
            )
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, d_out))

    def forward(self, x: Tensor, codes: Tensor) -> Tensor:
        embedded = self.table(nn.functional.pad(codes, (1, 0)) + self.starts)
        tokens = torch.cat([embedded, x[:, :, None] * self.slopes + self.intercepts], dim=1)
        return self.head(self.layers(tokens)[:, 0])

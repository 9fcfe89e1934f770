"""A residual network with embeddings and layer normalisation, in Keras.

tercet train data=tips --config-dir examples/residual_network/conf model=residual
"""

import keras
from keras import layers


class Network(keras.Model):
    def __init__(self, d_out, cardinalities, width, n_blocks, embedding_width, dropout):
        super().__init__()
        self.tables = [layers.Embedding(cardinality, embedding_width) for cardinality in cardinalities]
        self.first = layers.Dense(width)
        self.blocks = [
            keras.Sequential(
                [
                    layers.LayerNormalization(),
                    layers.Dense(2 * width, "relu"),
                    layers.Dropout(dropout),
                    layers.Dense(width),
                ]
            )
            for _ in range(n_blocks)
        ]
        self.head = keras.Sequential([layers.LayerNormalization(), layers.ReLU(), layers.Dense(d_out)])

    def call(self, x, codes):
        embedded = [table(codes[:, place]) for place, table in enumerate(self.tables)]
        x = self.first(keras.ops.concatenate([x, *embedded], axis=1))
        for block in self.blocks:
            x = x + block(x)
        return self.head(x)

_target_: tokens.Transformer
width: 32
n_layers: 2
dropout: 0.0

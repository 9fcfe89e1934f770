_target_: residual.Network
width: 64
n_blocks: 2
embedding_width: 8
dropout: 0.1

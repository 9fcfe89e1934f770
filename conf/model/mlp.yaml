# @package _global_
defaults:
  - override /optimizer: adamw

model:
  name: mlp
  init: uniform
  hidden: [128, 128]
  dropout: 0.1

trainer:
  epochs: auto
  batch_size: auto
  patience: auto
  average: auto

tune:
  space:
    optimizer.lr: tag(log,interval(5e-4,2e-2))
    optimizer.weight_decay: tag(log,interval(1e-3,1))
    model.dropout: choice(0,0.05,0.1,0.2,0.3)
    model.hidden: choice([64,64],[128,128],[128,128,128])

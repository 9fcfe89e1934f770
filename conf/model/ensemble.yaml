# @package _global_
defaults:
  - override /optimizer: adamw

model:
  name: ensemble
  init: uniform
  hidden: [64, 64]
  activation: gelu
  dropout: 0.1
  members: auto

trainer:
  epochs: auto
  batch_size: auto
  patience: auto
  average: auto

tune:
  space:
    optimizer.lr: tag(log,interval(5e-3,6e-2))
    optimizer.weight_decay: tag(log,interval(1e-3,0.3))
    model.dropout: choice(0,0.1,0.2)

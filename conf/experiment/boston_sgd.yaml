# @package _global_
# Textbook gradient descent on five unscaled columns: slow, and still short of the optimum at the end.
defaults:
  - override /data: boston

data:
  features: [INDUS, RM, LSTAT, NOX, DIS]
  test_size: 0
  valid_size: 0
  scale: none
  scale_target: none

optimizer:
  lr: 1.0e-4

trainer:
  epochs: 20000
  early_stop: false
  print_every: 500

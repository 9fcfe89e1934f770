# @package _global_
# One-hot categories, a held-out fifth, and textbook gradient descent from a random start.
defaults:
  - override /data: tips

data:
  valid_size: 0
  scale: none
  scale_target: none

model:
  init: uniform

optimizer:
  lr: 1.0e-4

trainer:
  epochs: 1000
  early_stop: false

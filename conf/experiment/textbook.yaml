# @package _global_
# Plain gradient descent on ten unscaled points, as the scripts in examples/textbook/ write it out.
defaults:
  - override /data: line

data:
  test_size: 0
  valid_size: 0
  scale: none
  scale_target: none

optimizer:
  lr: 0.01

trainer:
  epochs: 200

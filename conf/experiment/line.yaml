# @package _global_
# A line through ten points. Set one by hand with model.init_weights=[1] model.init_intercept=0.5 trainer.epochs=0.
defaults:
  - override /data: line

data:
  test_size: 0
  valid_size: 0

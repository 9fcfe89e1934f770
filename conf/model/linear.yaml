# @package _global_
model:
  name: linear

tune:
  space:
    model.l2: tag(log,interval(1e-6,10))

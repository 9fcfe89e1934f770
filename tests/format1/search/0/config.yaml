data:
  name: file
  description: null
  path: table.csv
  target: y
  features: null
  drop:
  - label
  categorical: []
  numeric: []
  task: auto
  weight: null
  class_weight: null
  target_transform: null
  sheet: null
  encoding: null
  separator: null
  decimal: null
  header: null
  date_order: null
  test_size: 0.2
  valid_size: 0.2
  split_seed: 42
  test_path: null
  group: null
  time: null
  missing: impute
  outlier_z: null
  scale: standard
  scale_target: standard
  degree: 1
  max_levels: 100
model:
  name: linear
  intercept: true
  l2: 0.125
  loss: mse
  init: zeros
  init_weights: null
  init_intercept: null
  hidden: []
  activation: relu
  dropout: 0
  members: 1
optimizer:
  name: sgd
  lr: auto
  momentum: auto
  beta2: 0.999
  weight_decay: 0
  schedule: auto
  warmup: auto
  clip: null
trainer:
  epochs: 20
  batch_size: null
  early_stop: true
  patience: null
  monitor: loss
  average: 0
  refit: false
  dtype: auto
  folds: null
  max_seconds: null
  print_every: null
tune:
  trials: 2
  max_seconds: null
  space:
    model.l2: tag(log,interval(1e-6,10))
cluster: null
device: auto
seed: 0
report: false
backend:
  name: numpy

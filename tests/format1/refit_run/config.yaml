data:
  name: file
  description: null
  path: wild.csv
  target: wild_y
  features: null
  drop:
  - y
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
  valid_size: auto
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
  name: mlp
  intercept: true
  l2: 0
  loss: mse
  init: uniform
  init_weights: null
  init_intercept: null
  hidden:
  - 4
  activation: relu
  dropout: 0.1
  members: 1
optimizer:
  name: adamw
  lr: auto
  momentum: auto
  beta2: 0.95
  weight_decay: auto
  schedule: auto
  warmup: auto
  clip: null
trainer:
  epochs: 2
  batch_size: auto
  early_stop: false
  patience: auto
  monitor: loss
  average: auto
  refit: true
  dtype: auto
  folds: 2
  max_seconds: null
  print_every: null
tune:
  trials: auto
  max_seconds: null
  space:
    optimizer.lr: tag(log,interval(5e-4,2e-2))
    optimizer.weight_decay: tag(log,interval(1e-3,1))
    model.dropout: choice(0,0.05,0.1,0.2,0.3)
    model.hidden: choice([64,64],[128,128],[128,128,128])
cluster: null
device: auto
seed: 0
report: false
backend:
  name: numpy

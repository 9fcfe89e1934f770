# docs/config.md explains every key. The optimizer group precedes the model, so that a model can choose its own.
defaults:
  - _self_
  - data: boston
  - optimizer: sgd
  - model: linear
  - backend: numpy
  - experiment: null

data:
  name: file
  description: null
  path: null
  target: null
  features: null
  drop: []
  categorical: []
  numeric: []
  text: []
  task: auto
  positive: auto
  weight: null
  exposure: null
  class_weight: null
  target_transform: null
  sheet: null
  encoding: null
  separator: null
  decimal: null
  header: null
  date_order: null
  keep_totals: false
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
  interactions: []
  max_levels: 100

model:
  name: linear
  intercept: true
  l1: 0
  l2: 0
  loss: mse
  power: 1.5
  quantile: 0.5
  errors: auto
  miss_cost: 1
  threshold: auto
  init: zeros
  init_weights: null
  init_intercept: null
  hidden: []
  activation: relu
  dropout: 0
  members: 1
  start_from: null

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
  epochs: 1000
  batch_size: null
  early_stop: true
  patience: null
  monitor: loss
  average: 0
  refit: auto
  dtype: auto
  folds: null
  max_seconds: null
  max_memory: auto
  print_every: null
  metrics: []
  callbacks: []

tune:
  trials: auto
  max_seconds: null
  space: {}

cluster: null
device: auto
seed: 0
out: null
report: true

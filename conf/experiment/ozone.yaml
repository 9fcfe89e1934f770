# @package _global_
# Clean a table before fitting it: incomplete rows, outliers, then min-max scaling.
defaults:
  - override /data: ozone

data:
  features: [Solar.R, Wind, Temp]
  test_size: 0
  valid_size: 0
  missing: drop
  outlier_z: 1.8
  scale: minmax
  scale_target: minmax

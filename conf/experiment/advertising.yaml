# @package _global_
# Sales against three advertising budgets. Bring your own copy: data.path=Advertising.csv.
defaults:
  - override /data: file

data:
  description: >-
    Sales in 200 markets and their budgets for TV, radio and newspapers (James, Witten, Hastie and Tibshirani,
    An Introduction to Statistical Learning).
  target: Sales
  test_size: 0
  valid_size: 0

# @package _global_
# House prices against the number of rooms.
defaults:
  - override /data: boston

data:
  features: [RM]
  test_size: 0
  valid_size: 0

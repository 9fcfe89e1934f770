name: synthetic
description: Standard normal columns x0, x1, ... and y, a random linear function of them plus normal noise.
target: y
rows: 1000
columns: 10
noise: 0.1
seed: 0

"""Train on your own file, and predict its first rows.

python examples/own_file.py sales.csv price
"""

import sys

import tercet

path, target = sys.argv[1:]

run = tercet.train(path, target, ["model=ensemble"])
print(run)
for notice in run.notices:
    print("Note:", notice)

# Later, in any program: the folder holds all that prediction needs.
model = tercet.load(run.path)
print(model.predict_table(path).head())

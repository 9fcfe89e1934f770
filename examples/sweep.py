"""Try six networks on the built-in tips table, and keep the best.

python examples/sweep.py
"""

import tercet

sweep = tercet.sweep(overrides=["data=tips", "model=mlp", "model.hidden=[16],[64,64]", "optimizer.lr=1e-3,3e-3,1e-2"])
print(sweep.trials[["trial", "model.hidden", "optimizer.lr", "valid_rmse", "epochs"]])

# Trials are ranked on validation rows, so the winner's test score is still a fair one.
if sweep.best:
    print(f"Test RMSE of the best trial: {sweep.best.metrics['test']['rmse']:.3f}")

name: adamw
beta2: 0.95
weight_decay: 0.02

name: adamw
beta2: 0.95
weight_decay: auto

_target_: mymodels.Net
width: 64
n_blocks: 2

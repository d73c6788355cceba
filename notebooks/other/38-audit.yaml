sizes: [5]
runs: 1
seed: 3

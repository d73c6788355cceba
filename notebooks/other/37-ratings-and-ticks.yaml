tasks: 60
depths: [1, 4]
runs: 2
seed: 3

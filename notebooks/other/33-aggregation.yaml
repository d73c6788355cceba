tasks: 200
depths: [1]
seed: 3

budgets: [2.5]
runs: 2
batch: 0.5
seed: 3

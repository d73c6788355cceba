budgets: [1, 2.5]
runs: 2
seed: 3

download: true
budgets: [0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1]
runs: 4

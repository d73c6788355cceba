download: true
budgets: [1, 2, 3, 3.5, 4, 5, 6]
runs: 20

download: true
budgets: [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10]
runs: 30

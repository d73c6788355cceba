tasks: 1000
runs: 5
overlaps: [1, 3, 5, 9]
budgets: [0.12, 0.17, 0.24, 0.42]
halves: [1, 2, 4]
broken_overlaps: [1, 3]

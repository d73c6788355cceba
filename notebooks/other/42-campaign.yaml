tasks: 30
overlaps: [1]
budgets: [0.2]
halves: [1]
broken_overlaps: [1]
seed: 3

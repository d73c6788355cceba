pilot: 2
audit: 0
budgets: [3]
seed: 3

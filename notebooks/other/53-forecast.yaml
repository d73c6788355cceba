target: 0.995
tasks: 20
budgets: [2.5]
max_labels: 4

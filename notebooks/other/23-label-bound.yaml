alpha: 8
beta: 2
budgets: [1.5, 4]
crowds: 1
seed: 1

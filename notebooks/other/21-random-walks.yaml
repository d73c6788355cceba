alpha: 8
beta: 2
narrow: [30, 10]
equal_budgets: [2, 4, 7]
largest_budget: 6
points: 10

largest_budget: 20

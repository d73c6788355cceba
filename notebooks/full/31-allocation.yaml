tasks: 1000
sizes: [20, 50, 100, 300, 1000, 10000]
budgets: [2, 3, 5, 10, 15, 20]
loads: [2, 5, 10, 20]
runs: 1000
other_runs: {adaptive: 200, next_batch: 10}
batches: 10

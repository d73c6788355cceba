alpha: 8
beta: 2
tasks: 30
sizes: [5]
budgets: [1.5, 30]
loads: [50]
runs: 2
other_runs: {next_batch: 2}
batches: 2
seed: 1

alpha: 8
beta: 2
budgets: [2]
workloads: [3]
crowds: 1
tasks: 200
runs: {uniform: 3, uncertainty: 3}
seed: 1

budgets: [2, 3, 5, 7, 10, 15, 20]
workloads: [2, 5, 10, 15, 20]
crowds: 24
tasks: 4000
runs: {uniform: 100, uncertainty: 12}

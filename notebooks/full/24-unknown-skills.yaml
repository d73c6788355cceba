budgets: [2, 3, 5, 7, 10, 15, 20]
workloads: [2, 5, 10, 15, 20]
crowds: 40
tasks: 4000
runs: {uniform: 150, uncertainty: 24}

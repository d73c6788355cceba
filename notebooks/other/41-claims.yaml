runs: 2
thompson_runs: 2
cases: 1
tasks: 150
projects: 3
seed: 1

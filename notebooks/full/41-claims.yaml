runs: 1000
thompson_runs: 100
cases: 100
tasks: 1000

runs: 1000
thompson_runs: 100
cases: 100
projects: 1000

runs: 2
thompson_runs: 2
cases: 1
seed: 1

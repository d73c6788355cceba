runs: 1000
thompson_runs: 100
cases: 24
case_runs: 30
change_runs: 50

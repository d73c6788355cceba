runs: 1000
thompson_runs: 100
cases: 24
case_runs: 20
change_runs: 40

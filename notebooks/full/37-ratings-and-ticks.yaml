tasks: 2000
runs: 20

download: true
runs: 10

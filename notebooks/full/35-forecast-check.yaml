download: true
runs: 8

download: true
runs: 6

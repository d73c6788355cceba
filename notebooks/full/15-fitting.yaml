workers: 2000
sizes: [100, 300, 1000]
runs: 100

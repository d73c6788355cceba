workers: 2000
sizes: [100, 300]
runs: 60

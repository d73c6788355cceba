workers: 20
sizes: [30]
runs: 2
seed: 1

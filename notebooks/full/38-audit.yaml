download: true
sizes: [25, 50, 100, 200, 400]
runs: 12

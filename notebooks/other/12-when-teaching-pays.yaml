points: 2
cost: 0.3
workers: 50

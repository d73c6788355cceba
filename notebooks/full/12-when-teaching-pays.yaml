points: 13
workers: 10000

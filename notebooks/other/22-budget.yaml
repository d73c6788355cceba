mean: 0.8
strength: 20
labels_per_worker: 3
targets: [0.999]
largest_budget: 3

budgets: [0.1]
worker_accuracy: 0.9
model_accuracies: [0.55]
seed: 3

confidence: 0.8
size: 40
workers: [W05, W06, W07]
miss_cost: {damaged: 3}
audit_size: 30

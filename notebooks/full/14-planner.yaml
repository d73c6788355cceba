effort: 1.0
rule_counts: [1, 2, 3, 4, 6, 10, 20, 50]
spammer_shares: [0.0, 0.05, 0.1, 0.2, 0.3, 0.4]
runs: 25

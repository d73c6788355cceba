effort: 0.005
rule_counts: [9, 1]
spammer_shares: [0.6]
runs: 1

tasks: 20
budget: 4
spammers: 0
rounds: 2
seed: 3

guesses: {rules: [dates, units, names], p_know: 0.5}
answers: 4
pay: 0.02
stay: 30
gold_every: null
dismiss_below: 0

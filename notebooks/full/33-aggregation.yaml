real: true

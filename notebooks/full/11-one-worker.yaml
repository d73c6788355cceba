points: 81

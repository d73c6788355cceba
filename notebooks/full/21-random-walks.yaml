points: 201

rules: 3
p_know: 0
p_learn: 0.1
p_leave: 0
workers: 50
points: 4

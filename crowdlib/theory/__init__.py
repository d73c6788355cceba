"""What accuracy does a budget buy?

Skills known: `steps`, `uniform`, `adaptive` (over `walk_solvers`), `homogeneous` and `bounds`.
Skills learnt: `evolution` for uniform allocation and `collapsing` for adaptive, over `worker_kinds`
and `message_sums`. docs/equations.md maps the paper's equations to these modules.
"""

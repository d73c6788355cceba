"""What accuracy does a budget buy?

The paper's own formulas, and the bounds, are in `steps`, `homogeneous` and `bounds`.
`evolution` follows inference sweep by sweep when skills are unknown.
"""

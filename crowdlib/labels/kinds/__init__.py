"""The kinds of question: one class, a rating, or ticked boxes. Each is a likelihood and a loss.

`classes`, `ratings` and `ticks` each turn coded votes into a `Solution`, from which `summarise`
builds the result. Their fits follow `labels.fit.Fit`, so that buying and forecasting need not know
the kind.
"""

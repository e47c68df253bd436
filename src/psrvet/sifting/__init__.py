"""From detections to signals, by one association model: see docs/methods/association.md.

`odds` weighs a pair, and `links` finds the pairs. `signals` drives them, within each epoch and then
across the epochs, and `sifted` gives the result as tables. The numbers are in `parameters`.
"""

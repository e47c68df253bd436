"""From detections to signals, by one association model: see docs/methods/association.md.

`odds` weighs a pair, and `links` finds the pairs. Each epoch is worked out alone, into `sightings`;
`signals` joins those of all the epochs, and `order` ranks them. The numbers are in `parameters`.
"""

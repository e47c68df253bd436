"""What it takes to fold a signal's data again, to observe it again, and to confirm it.

A table's row is an `Observation`, which knows its spin in both frames. A signal's observations make
a `Target`, whose `Entry` has its ephemerides and `Refold`s. `verdicts` judges a new fold.
"""

"""What it takes to fold a signal's data again, to observe it again, and to confirm it.

A table's row (`observations.Fold`) is brought into both frames. A signal's observations make a
`targets.Target`, from which `files` and `scripts` write their text. `verdicts` judges a new fold.
"""

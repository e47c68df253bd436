"""What it takes to fold a signal's data again, and to observe it again.

A table's row (`observations.Fold`) is brought into both frames (`spin`, `sites`). A signal's
observations make a `targets.Target`, from which `par_files` and `commands` write their text.
"""

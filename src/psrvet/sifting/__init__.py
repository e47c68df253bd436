"""From folds to signals. `score`, `merge`, `sift`, the report and the app all go through here.

Each pointing is worked out alone, into sightings (`groups`, `fading`, `coincidence`). Those of the
whole survey are then compared (`lines`, `epochs`) and put in order (`reasons`). `signals` runs it.
"""

"""The kernels' kinds of number and array. A `Profile` is harmonics, counted from 1."""

import cython

Single = cython.typedef(cython.float)
Vector = cython.typedef(cython.float[::1])
Matrix = cython.typedef(cython.float[:, ::1])
Doubles = cython.typedef(cython.double[:, ::1])
Profile = cython.typedef(cython.floatcomplex[::1])
Rows = cython.typedef(cython.floatcomplex[:, ::1])

# The places in a track, and the rows of an axis. `psrvet.folds.tracks` describes both.
SLOPE, CURVE, JERK, SWEEP, SLIP = 0, 1, 2, 3, 4

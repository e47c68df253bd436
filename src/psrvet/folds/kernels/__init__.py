"""The hot loops: typed Python that Cython compiles when the package is built.

The files are compiled as one module, so that they call each other at the speed of C; no two may
define the same name. Only what is marked `ccall` can be called from outside. A named number is
written into the code that uses it, `int` and `bool` are C's, and dividing two integers truncates.
A number without a type is a double, which keeps a loop over singles from being vectorised.

The module is built for any processor of the architecture, and on x86-64 again with AVX2. The build
that this node can run stands in for each file. `$PSRVET_KERNELS` names another: `baseline`, or
`checked` for a developer's with bounds checks.
"""

import os
import sys
import warnings
from importlib import import_module
from pathlib import Path

from numpy._core._multiarray_umath import __cpu_features__

HAS_AVX2 = all(__cpu_features__.get(feature) for feature in ("AVX2", "FMA3"))
BUILD = os.environ.get("PSRVET_KERNELS") or ("avx2" if HAS_AVX2 else "baseline")

try:
    _compiled = import_module(f"{__name__}.built.{BUILD}.kernels")
except ModuleNotFoundError:
    warnings.warn(
        f"psrvet has no {BUILD} build of its kernels, so it will be very slow. Install Python's "
        "headers (python3-dev or python3-devel), then psrvet again with pip's --no-cache-dir",
        stacklevel=1,
    )
else:
    for _source in Path(__file__).parent.glob("[!_]*.py"):
        sys.modules[f"{__name__}.{_source.stem}"] = _compiled

"""The hot loops: typed Python that Cython compiles when the package is built.

Each module is built for any processor of the architecture, and on x86-64 again with AVX2. The build
that this node can run goes first on the package's path, where it hides the source beside this file.
`$PSRVET_KERNELS` names another: `baseline`, or `checked` for a developer's with bounds checks.
"""

import os
import warnings
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from numpy._core._multiarray_umath import __cpu_features__

_HAS_AVX2 = __cpu_features__.get("AVX2") and __cpu_features__.get("FMA3")
BUILD = os.environ.get("PSRVET_KERNELS") or ("avx2" if _HAS_AVX2 else "baseline")

_folder = Path(__file__).with_name("built") / BUILD
if any(_folder.glob(f"*{EXTENSION_SUFFIXES[0]}")):
    __path__.insert(0, str(_folder))
else:
    warnings.warn(
        f"psrvet has no {BUILD} build of its kernels, so it will be very slow. Install Python's "
        "headers (python3-dev or python3-devel), then psrvet again with pip's --no-cache-dir",
        stacklevel=1,
    )

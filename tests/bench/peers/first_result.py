"""The shortest useful Numba script, timed from outside. An argument turns on Numba's cache."""
import sys

import numpy as np
from numba import njit, prange


@njit(parallel=True, cache=len(sys.argv) > 1)
def axpy(x, y):
    for i in prange(len(x)):
        y[i] += 2.5 * x[i]


x, y = np.ones(1000), np.ones(1000)
axpy(x, y)
print(y.sum(), flush=True)

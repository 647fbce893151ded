"""The SciPy side of eigs.lua. Usage: eigs.py FILE K WHICH TOL [invert]"""
import sys
import time

import numpy as np
import scipy.io
import scipy.sparse.linalg as sparse

path, k, which, tol = sys.argv[1], int(sys.argv[2]), sys.argv[3], float(sys.argv[4])
a = scipy.io.mmread(path, spmatrix=False).tocsr()
x = np.random.default_rng(1).uniform(-1, 1, a.shape[0]).astype(a.dtype)


def best_time(work, most=20):
    """The least of several times within about a second, and the result."""
    times = []
    while len(times) < most and sum(times) < 0.5:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def arpack(ncv):
    end = {"smallest": "SA", "largest": "LA"}[which]
    return sparse.eigsh(a, k, which=end, tol=tol, ncv=ncv, v0=x)[0]


def inverted():
    factors = sparse.splu(a.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    inverse = sparse.LinearOperator(a.shape, factors.solve, dtype=a.dtype)
    return sparse.eigsh(a, k, sigma=0, OPinv=inverse, tol=tol, v0=x)[0]


settings = {f"ncv{ncv}": lambda ncv=ncv: arpack(ncv) for ncv in (max(20, 2 * k + 1), 2 * k + 30)}
if sys.argv[5:] == ["invert"]:
    settings["shift-invert"] = inverted
timed = {name: best_time(work) for name, work in settings.items()}
fastest = min(timed, key=lambda name: timed[name][0])
seconds, values = timed[fastest]
reading = best_time(lambda: scipy.io.mmread(path, spmatrix=False).tocsr())[0]
product = best_time(lambda: a @ x, 100)[0]
print(f"seconds={seconds:.6g} setting={fastest} reading={reading:.6g} product={product:.6g}")
print(*sorted(values, reverse=which == "largest"), sep="\n")

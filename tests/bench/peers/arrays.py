"""The NumPy side of arrays.lua. Usage: arrays.py N CALLS SECONDS EXPRESSION..."""
import math
import sys
import timeit

import numpy as np

n, calls, seconds = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])


def scattered(seed):
    i = np.arange(1, n + 1)
    return (i * i % 2147483647 * seed + i) % 2147483647 / 2147483647


def softmax(x):
    weights = np.exp(x - x.max(0))
    weights /= weights.sum(0)
    return weights


a, b, c = scattered(48271), scattered(69621), scattered(16807)
f, out, side = a.astype(np.float32), np.zeros(n), math.isqrt(n)
m = a[: side * side].reshape((side, side), order="F")

for expression in sys.argv[4:]:
    timer = timeit.Timer(expression, globals=globals())
    rounds = max(3, int(seconds / timer.timeit(calls)))
    best = min(timer.repeat(rounds, calls)) / calls
    norm = np.linalg.norm(np.abs(np.ravel(eval(expression))).astype(np.float64))
    print(f"seconds={best:.6g} norm={norm:.12g}")

"""Usage: kernels.py NAME...

The kernels of ../kernel_cases.lua in Numba, each with and without fastmath. Axes are in the
reverse order, so that the memory is the same and inner loops are contiguous.
"""
import math
import os
import sys
import time

import numba
import numpy as np
from numba import njit, prange, uint32, uint64

N, SIDE, CUBE, GRID = 20_000_000, 4000, 256, 3000
FEW, ROWS, BODIES, PIXELS, MATRICES = N // 4, 1_000_000, 4096, 1024, 2_000_000
SMALL, LAUNCHES, TILE, PARTS = 1000, 10_000, 32, 64
inline = njit(inline="always")


@inline
def mix(key):
    z = uint64(key) * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(32))) * uint64(0xD6E8FEB86659FD93)
    return (z ^ (z >> uint64(32))) >> uint64(11)


@njit
def uniform(stream, out):
    for i in range(N):
        out[i] = mix(i + 1 + stream * N) * 2.0**-53
    return out


X, Y, WEIGHTS = (uniform(stream, np.empty(N)) for stream in range(3))
CASES = {}


def shaped(a, *shape):
    return a[: math.prod(shape)].reshape(shape)


def case(arguments, launches=1):
    """A kernel returns its result, or writes it to its first argument."""

    def register(kernel):
        CASES[kernel.__name__] = kernel, arguments, launches

    return register


def square():
    return np.zeros((SIDE, SIDE)), shaped(X, SIDE, SIDE)


def grids():
    return np.zeros((2, GRID, GRID)), shaped(X, GRID, GRID), shaped(Y, GRID, GRID)


@case(lambda: (np.zeros(N), X))
def axpy(out, x):
    for i in prange(len(x)):
        out[i] += 2.5 * x[i]


CASES["launch"] = CASES["axpy"][0], lambda: (np.zeros(SMALL), X[:SMALL]), LAUNCHES


@case(lambda: (X, Y))
def dot(x, y):
    total = 0.0
    for i in prange(N):
        total += x[i] * y[i]
    return total


@case(square)
def stencil5(out, a):
    for j in prange(1, SIDE - 1):
        for i in range(1, SIDE - 1):
            out[j, i] = 0.2 * (a[j, i] + a[j, i - 1] + a[j, i + 1] + a[j - 1, i] + a[j + 1, i])


@case(lambda: (np.zeros((CUBE, CUBE, CUBE)), shaped(X, CUBE, CUBE, CUBE)))
def stencil7(out, a):
    for k in prange(1, CUBE - 1):
        for j in range(1, CUBE - 1):
            for i in range(1, CUBE - 1):
                around = a[k, j, i - 1] + a[k, j, i + 1] + a[k, j - 1, i] + a[k, j + 1, i]
                out[k, j, i] = 0.4 * a[k, j, i] + 0.1 * (around + a[k - 1, j, i] + a[k + 1, j, i])


@inline
def react(out, u, v, j, i, south, north, west, east):
    here_u, here_v = u[j, i], v[j, i]
    spread_u = u[j, west] + u[j, east] + u[south, i] + u[north, i] - 4 * here_u
    spread_v = v[j, west] + v[j, east] + v[south, i] + v[north, i] - 4 * here_v
    reaction = here_u * here_v * here_v
    out[0, j, i] = here_u + 0.16 * spread_u - reaction + 0.04 * (1 - here_u)
    out[1, j, i] = here_v + 0.08 * spread_v + reaction - 0.1 * here_v


@case(grids)
def gray_scott(out, u, v):
    for j in prange(1, GRID - 1):
        for i in range(1, GRID - 1):
            react(out, u, v, j, i, j - 1, j + 1, i - 1, i + 1)


@case(grids)
def gray_scott_periodic(out, u, v):
    for j in prange(GRID):
        for i in range(GRID):
            react(out, u, v, j, i, (j - 1) % GRID, (j + 1) % GRID, (i - 1) % GRID, (i + 1) % GRID)


@case(lambda: (np.zeros(N), X, Y))
def exp_log_sin(out, x, y):
    for i in prange(N):
        out[i] = math.exp(-x[i]) * math.log(1 + y[i]) + math.sin(x[i])


@inline
def normal(d):
    return 0.5 + 0.5 * math.erf(d * math.sqrt(0.5))


@case(lambda: (np.zeros(FEW), X, Y))
def black_scholes(out, x, y):
    strike, rate, volatility = 100.0, 0.02, 0.3
    for i in prange(FEW):
        price, years = 50 + 100 * x[i], 0.25 + 2 * y[i]
        spread = volatility * math.sqrt(years)
        d = (math.log(price / strike) + rate * years) / spread + 0.5 * spread
        out[i] = price * normal(d) - strike * math.exp(-rate * years) * normal(d - spread)


@case(lambda: (np.zeros(N), X, Y))
def branches(out, x, y):
    for i in prange(N):
        if x[i] < 0.3:
            out[i] = x[i] * y[i]
        elif x[i] < 0.7 and y[i] > 0.5:
            out[i] = math.sqrt(y[i])
        else:
            out[i] = 1 - x[i]


@case(lambda: (np.zeros(FEW), X, (Y[:FEW] * N).astype(np.int64)))
def gather(out, x, places):
    for i in prange(FEW):
        out[i] = x[places[i]]


def sparse_pattern():
    rows, entries = np.arange(ROWS + 1), np.arange(8 * ROWS)
    columns = (entries // 8 + (Y[: 8 * ROWS] * 2000).astype(np.int64)) % ROWS
    return (8 * rows + rows % 5).astype(np.uint32), columns.astype(np.uint32)


@case(lambda: (np.zeros(ROWS), X, Y, *sparse_pattern()))
def csr(out, x, y, starts, columns):
    for row in prange(ROWS):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += x[k] * y[columns[k]]
        out[row] = total


@case(lambda: (np.zeros(SIDE), shaped(X, SIDE, SIDE), Y))
def matvec(out, a, y):
    for i in prange(SIDE):
        total = 0.0
        for j in range(SIDE):
            total += a[i, j] * y[j]
        out[i] = total


@case(lambda: (np.zeros(BODIES), X, Y, WEIGHTS))
def nbody(out, x, y, z):
    for i in prange(BODIES):
        ax = ay = az = 0.0
        for j in range(BODIES):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            squared = dx * dx + dy * dy + dz * dz + 0.01
            pull = 1 / (squared * math.sqrt(squared))
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        out[i] = math.sqrt(ax * ax + ay * ay + az * az)


@case(lambda: (np.zeros(FEW), X, Y[:32]))
def polynomial(out, x, coefficients):
    for i in prange(FEW):
        value = 0.0
        for k in range(len(coefficients)):
            value = value * x[i] + coefficients[k]
        out[i] = value


@case(lambda: (np.zeros((PIXELS, PIXELS), np.int32),))
def mandelbrot(out):
    for j in prange(PIXELS):
        for i in range(PIXELS):
            cr, ci = 3 * (i + 1) / PIXELS - 2, 3 * (j + 1) / PIXELS - 1.5
            re, im, steps = 0.0, 0.0, 0
            while steps < 100 and re * re + im * im <= 4:
                re, im, steps = re * re - im * im + cr, 2 * re * im + ci, steps + 1
            out[j, i] = steps


@case(lambda: (shaped(X, SIDE, SIDE),))
def reduce_2d(a):
    total = 0.0
    for j in prange(SIDE - 1):
        for i in range(SIDE - 1):
            total += (a[j, i + 1] - a[j, i]) ** 2 + (a[j + 1, i] - a[j, i]) ** 2
    return total


@case(lambda: (X,))
def argmax(x):
    places = np.empty(PARTS, np.int64)
    for part in prange(PARTS):
        most, at = -1.0, 0
        for i in range(part * (N // PARTS), (part + 1) * (N // PARTS)):
            if x[i] > most:
                most, at = x[i], i
        places[part] = at
    best = places[0]
    for place in places:
        if x[place] > x[best]:
            best = place
    return best + 1


@case(lambda: (X,))
def moments(x):
    total, squares, least, most = 0.0, 0.0, 1e300, -1e300
    for i in prange(N):
        total += x[i]
        squares += x[i] * x[i]
        least = min(least, x[i])
        most = max(most, x[i])
    return (total + squares) / N + least + most


@case(lambda: (np.zeros(N, np.float32), X.astype(np.float32)))
def axpy_f32(out, x):
    for i in prange(N):
        out[i] += np.float32(2.5) * x[i]


@case(lambda: (np.zeros(N, np.int32), (X * 0x7FFFFFFF).astype(np.int32)))
def hash_i32(out, keys):
    for i in prange(N):
        h = (keys[i] ^ (keys[i] >> 16)) * 0x45D9F3B & 0x7FFFFFFF
        h = (h ^ (h >> 16)) * 0x45D9F3B & 0x7FFFFFFF
        out[i] = h ^ (h >> 16)


@case(lambda: (np.zeros(N, np.int64),))
def hash_i64(out):
    for i in prange(N):
        out[i] = mix(mix(i + 1))


@case(lambda: (np.zeros(N, np.uint8), (X * 256).astype(np.uint8)))
def blur_u8(out, a):
    for i in prange(N - 2):
        out[i + 1] = (a[i] + 2 * a[i + 1] + a[i + 2]) // 4


@case(lambda: (np.zeros(256, np.int64), X))
def histogram(out, x):
    """Numba has no atomics on the CPU, so each part counts on its own."""
    counts = np.zeros((PARTS, 256), np.int64)
    for part in prange(PARTS):
        for i in range(part * (FEW // PARTS), (part + 1) * (FEW // PARTS)):
            counts[part, int(x[i] * 256)] += 1
    for part in range(PARTS):
        for k in range(256):
            out[k] += counts[part, k]


@case(square)
def transpose(out, a):
    for j in prange(SIDE):
        for i in range(SIDE):
            out[j, i] = a[i, j]


@case(square)
def transpose_tiled(out, a):
    for across in prange(SIDE // TILE):
        for down in range(SIDE // TILE):
            for j in range(across * TILE, (across + 1) * TILE):
                for i in range(down * TILE, (down + 1) * TILE):
                    out[j, i] = a[i, j]


@inline
def gram_row(a, n, i):
    p, q, r = a[n, i, 0], a[n, i, 1], a[n, i, 2]
    return (
        (i == 0) + p * a[n, 0, 0] + q * a[n, 0, 1] + r * a[n, 0, 2],
        (i == 1) + p * a[n, 1, 0] + q * a[n, 1, 1] + r * a[n, 1, 2],
        (i == 2) + p * a[n, 2, 0] + q * a[n, 2, 1] + r * a[n, 2, 2],
    )


@case(lambda: (np.zeros(MATRICES), shaped(X, MATRICES, 3, 3)))
def matrices_3x3(out, a):
    """Tuples stay in registers, where a local array would be allocated."""
    for n in prange(MATRICES):
        p, q, r = gram_row(a, n, 0), gram_row(a, n, 1), gram_row(a, n, 2)
        out[n] = (
            p[0] * (q[1] * r[2] - q[2] * r[1]) - p[1] * (q[0] * r[2] - q[2] * r[0]) + p[2] * (q[0] * r[1] - q[1] * r[0])
        )


@njit
def philox(seed, counter):
    """ts.random, for a seed and a counter below 2^32."""
    a, b, c, d, key0, key1 = uint32(counter), uint32(0), uint32(0), uint32(0), uint32(seed), uint32(0)
    half = uint64(32)
    for _ in range(10):
        p, q = uint64(a) * uint64(0xD2511F53), uint64(c) * uint64(0xCD9E8D57)
        a, b, c, d = uint32((q >> half) ^ b ^ key0), uint32(q), uint32((p >> half) ^ d ^ key1), uint32(p)
        key0, key1 = uint32(key0 + uint32(0x9E3779B9)), uint32(key1 + uint32(0xBB67AE85))
    return (((uint64(a) << half | uint64(b)) >> uint64(12)) + 0.5) * 2.0**-52


@case(lambda: (7,))
def monte_carlo(seed):
    hits = 0
    for i in prange(1, FEW + 1):
        a, b = philox(seed, 2 * i), philox(seed, 2 * i + 1)
        hits += 1 if a * a + b * b < 1 else 0
    return hits


def measure(kernel, arguments, launches):
    """The best time, and the checksum after two runs."""

    def work():
        for _ in range(launches):
            result = kernel(*arguments)
        return result

    work()
    checksum = work()
    if checksum is None:
        checksum = np.einsum("i,i", arguments[0].ravel(), WEIGHTS[: arguments[0].size])
    times, first = [], time.perf_counter()
    while len(times) < 3 or time.perf_counter() - first < 0.3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times), checksum


if "OMP_NUM_THREADS" in os.environ:
    numba.set_num_threads(min(int(os.environ["OMP_NUM_THREADS"]), numba.config.NUMBA_NUM_THREADS))
print(f"name=setup version={numba.__version__} threads={numba.get_num_threads()}")
for name in sys.argv[1:]:
    function, make_arguments, count = CASES[name]
    variants = (njit(parallel=True, fastmath=fast, error_model="numpy")(function) for fast in (False, True))
    seconds, value = min(measure(variant, make_arguments(), count) for variant in variants)
    print(f"name={name} seconds={seconds:.9g} checksum={value:.17g}", flush=True)

"""The Python side of everyday_job.lua. Usage: everyday.py FOLDER SECONDS

For each line "N EXPRESSION" of its input, it prints the best time and the result's checksum.
"""
import math
import os
import sys
import time
import timeit

import matplotlib.figure
import netCDF4
import numpy as np
import pandas as pd
import scipy.fft
import scipy.io
import scipy.sparse
import scipy.special
import xarray

folder, seconds = sys.argv[1], float(sys.argv[2])
rng = np.random.default_rng()


def path(name):
    return os.path.join(folder, name)


def scattered(n, seed):
    i = np.arange(1, n + 1)
    return (i * i % 2147483647 * seed + i) % 2147483647 / 2147483647


def matrix(a, rows):
    return a[: len(a) // rows * rows].reshape((rows, -1), order="F")


def sparse(rows, columns, values, order):
    return scipy.sparse.csr_array((values, (rows, columns)), (order, order))


# As in everyday_inputs.lua, which also writes the files.
MAKERS = {
    "a": "scattered(n, 48271)",
    "b": "scattered(n, 69621)",
    "c": "scattered(n, 16807)",
    "w": "100 * np.log(a / b)",
    "f": "a.astype(np.float32)",
    "i": "(a * 1e9).astype(np.int64) + 1",
    "k": "(b * 1000).astype(np.int32)",
    "u": "(a * 256).astype(np.uint8)",
    "z": "a + 1j * b",
    "v": "scattered(3 * n, 48271)[1::3]",
    "mask": "c > 0.5",
    "places": "(c * n).astype(np.int64)",
    "ordered": "np.linspace(0, 1, n)",
    "out": "np.zeros(n)",
    "numbers": "a.tolist()",
    "m": "matrix(a, math.isqrt(n) + 2)",
    "t": "matrix(a, n // 3)",
    "s": "matrix(a, 3)",
    "side": "math.floor(n ** (1 / 3))",
    "cube": "a[: side**3].reshape((side,) * 3, order='F')",
    "inside": "cube[1:-1, 1:-1, 1:-1]",
    "half": "a.astype(np.float16)",
    "narrow_z": "z.astype(np.complex64)",
    "narrow_m": "m.astype(np.float32)",
    "in_order": "np.arange(n)",
    "wide": "pd.DataFrame(m)",
    "root": "matrix(a[: len(y) ** 2], len(y))",
    "S": "root @ root.T / len(y) + np.eye(len(y))",
    "y": "b[: math.isqrt(n)]",
    "smooth": "a[: n // 1000 * 1000]",
    "smooth_z": "z[: len(smooth)]",
    "sites": "[f'site {int(value * 40)}' for value in c]",
    "d": "pd.DataFrame({'site': sites, 'k': k, 'x': a, 'y': w})",
    "order": "n // 7",
    "rows": "(b * order).astype(np.int64)",
    "columns": "(c * order).astype(np.int64)",
    "A": "sparse(rows, columns, a, order)",
    "At": "A.T.tocsr()",
    "x": "a[:order]",
    "X": "matrix(a[: 5 * order], order)",
    "thinned": "np.where(m > 0.9, m, 0)",
    "mtx": "path('A.mtx')",
    **{f"{name}_csv": f"path('{name}.csv')" for name in ("exact", "rounded", "mixed", "european")},
    **{f"{name}_nc": f"path('{name}.nc')" for name in ("plain", "packed")},
}


def assign(target, values):
    target[...] = values
    return target


def add_up(a):
    total = 0.0
    for i in range(len(a)):
        total += a[i]
    return total


def add_up_matrix(m):
    total = 0.0
    for j in range(m.shape[1]):
        for i in range(len(m)):
            total += m[i, j]
    return total


def add_up_columns(m):
    total = 0.0
    for j in range(m.shape[1]):
        total += m[:, j].sum()
    return total


def count_into(a):
    for i in range(len(a)):
        a[i] = i + 1
    return a


def split(d, share):
    in_test = rng.permutation(len(d)) < share * len(d)
    return d[~in_test], d[in_test]


def grid(side):
    x, y = np.meshgrid(np.arange(1.0, side + 1), np.arange(1.0, side + 1))
    return pd.DataFrame({"x": x.ravel(), "y": y.ravel()})


def summarize(d, by, stats):
    groups = d.groupby(by)
    table = groups[[name for name in ("k", "x", "y") if name not in by]].agg(stats)
    table["count"] = groups.size()
    return table.reset_index()


def read_netcdf(file, subset=np.s_[:]):
    with netCDF4.Dataset(file) as data:
        return data["u"][subset].filled(np.nan).T


def netcdf_frame(file):
    with xarray.open_dataset(file) as data:
        return data.to_dataframe().dropna().reset_index()


def create_netcdf(name, u):
    data = netCDF4.Dataset(path(name), "w")
    data.createDimension("y", u.shape[1])
    data.createDimension("x", u.shape[0])
    return data


def write_netcdf(u, compress=False):
    with create_netcdf("out.nc", u) as data:
        data.createVariable("u", "f8", ("y", "x"), zlib=compress, fletcher32=True)[:] = u.T


def write_snapshots(u):
    with create_netcdf("snapshots.nc", u) as data:
        data.createDimension("time", None)
        variable = data.createVariable("u", "f8", ("time", "y", "x"))
        for step in range(4):
            variable[step] = u.T
            data.sync()


def draw(extension, kind, *data):
    figure = matplotlib.figure.Figure(figsize=(8, 5), dpi=100)
    getattr(figure.subplots(), kind)(*data)
    figure.savefig(path("plot." + extension))


def checksum(result):
    if isinstance(result, pd.DataFrame):
        return sum(checksum(column) for _, column in result.select_dtypes("number").items())
    if scipy.sparse.issparse(result):
        return checksum(result @ (np.arange(result.shape[1]) % 7 + 1))
    if result is None or isinstance(result, (str, tuple)):
        return 0
    values = np.nan_to_num(np.abs(np.ravel(result, "F").astype(complex)))
    return (values * (np.arange(len(values)) % 7 + 1)).sum()


def make_inputs(expression, names):
    for name in compile(expression, expression, "eval").co_names:
        if name in MAKERS and name not in names:
            make_inputs(MAKERS[name], names)
            names[name] = eval(MAKERS[name], names)


def best_time(timer):
    calls, first = 1, timer.timeit(1)
    while first < seconds / 20:
        calls *= 4
        first = timer.timeit(calls)
    return min([first] + timer.repeat(max(2, int(seconds / first)), calls)) / calls


def wait_for_threads():
    """OpenBLAS's threads spin on after a call, on the cores that the other side is timed on next."""
    while True:
        start = time.process_time()
        time.sleep(0.005)
        if time.process_time() - start < 0.001:
            return


inputs = {}
for line in sys.stdin:
    size, expression = line.strip().split(" ", 1)
    names = inputs.setdefault(size, dict(globals(), n=int(size)))
    make_inputs(expression, names)
    total = checksum(eval(expression, names))
    least = best_time(timeit.Timer(expression, globals=names))
    wait_for_threads()
    print(f"seconds={least:.6g} checksum={total:.12g}", flush=True)

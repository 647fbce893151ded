"""Usage: gpboost_fit.py TRAIN TEST LIMIT

GPBoost's Vecchia fit of an exponential covariance with a linear trend and 30 neighbours, and its
predictions with variances. The files have a header and the columns x, y and value.
Prints key=value pairs; after LIMIT seconds, unless that is 0, it prints the time alone and stops.
"""
import os
import sys
import threading
import time

import gpboost
import numpy as np

train, test = (np.loadtxt(name, delimiter=",", skiprows=1) for name in sys.argv[1:3])


def terms(data):
    return np.column_stack([np.ones(len(data)), data[:, :2] - train[:, :2].mean(axis=0)])


def give_up():
    print(f"version={gpboost.__version__} seconds={time.perf_counter() - start}", flush=True)
    os._exit(0)


if float(sys.argv[3]) > 0:
    timer = threading.Timer(float(sys.argv[3]), give_up)
    timer.daemon = True
    timer.start()

# GPBoost misreads a strided column, hence the copies.
start = time.perf_counter()
model = gpboost.GPModel(
    gp_coords=train[:, :2].copy(), cov_function="exponential", gp_approx="vecchia", num_neighbors=30
)
model.fit(y=train[:, 2].copy(), X=terms(train))
fitted = time.perf_counter()
predicted = model.predict(gp_coords_pred=test[:, :2].copy(), X_pred=terms(test), predict_var=True)
finished = time.perf_counter()

nugget, variance, scale = np.ravel(model.get_cov_pars())[:3]
errors = predicted["mu"] - test[:, 2]
print(
    f"version={gpboost.__version__} seconds={finished - start} fit={fitted - start}",
    f"variance={variance} range={scale} nugget={nugget} rmse={np.sqrt(np.mean(errors**2))}",
    f"coverage={np.mean(np.abs(errors) < 1.959964 * np.sqrt(predicted['var']))}",
)

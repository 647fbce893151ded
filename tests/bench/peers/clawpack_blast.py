"""The blast of mesh_job.lua in Clawpack's Fortran solver. Usage: clawpack_blast.py CELLS TIME"""
import os
import sys
import tempfile
import time

folder = tempfile.TemporaryDirectory()
os.chdir(folder.name)  # it writes a log where it is imported
import clawpack
from clawpack import pyclaw, riemann

cells, end = int(sys.argv[1]), float(sys.argv[2])


def run(split):
    solver = pyclaw.ClawSolver2D(riemann.euler_4wave_2D)
    solver.dimensional_split, solver.transverse_waves = split, 0 if split else 2
    solver.limiters, solver.all_bcs = pyclaw.limiters.tvd.MC, pyclaw.BC.periodic
    solver.dt_initial = 0.2 / cells
    domain = pyclaw.Domain([-0.5, -0.5], [0.5, 0.5], [cells, cells])
    solution = pyclaw.Solution(4, domain)
    solution.problem_data["gamma"] = 1.4
    x, y = domain.grid.p_centers
    solution.q[...] = 0
    solution.q[0], solution.q[3] = 1, (0.1 + 9.9 * (x * x + y * y < 0.01)) / 0.4
    solver.setup(solution)
    steps, step = [], solver.step
    solver.step = lambda *arguments: (steps.append(1), step(*arguments))[1]  # rejected ones count too
    start = time.perf_counter()
    solver.evolve_to_time(solution, end)
    seconds = time.perf_counter() - start
    return seconds, len(steps) * cells**2 / seconds


seconds, rate = min(run(True), run(False))
print(f"version={clawpack.__version__} seconds={seconds} rate={rate}")

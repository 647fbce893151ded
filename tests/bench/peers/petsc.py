"""PETSc's times for tests/bench/krylov.lua: petsc.py N CASE..., under mpirun.

Each case prints a line of key=value pairs. Assembly is never timed, not even of multigrid's levels.
"""
import sys
import time

import numpy as np
from petsc4py import PETSc

WORLD = PETSc.COMM_WORLD
TOL = 1e-8


def local_points(n, axes):
    """This rank's share of a grid: the positions, and their indices along each axis."""
    first, end = (n**axes * rank // WORLD.size for rank in (WORLD.rank, WORLD.rank + 1))
    positions = np.arange(first, end, dtype=PETSc.IntType)
    return positions, [positions // n**axis % n for axis in range(axes)]


def assemble(size, columns, values, kept):
    starts = np.concatenate([[0], np.cumsum(kept.sum(axis=1))]).astype(PETSc.IntType)
    return PETSc.Mat().createAIJ(size, csr=(starts, columns[kept], values[kept]))


def stencil(n, wind=0.0, rough=0.0, gap=1.0):
    """Seven points, upwind for a flow along the first axis that grows along the second."""
    rows, at = local_points(n, 3)
    flow = wind * (at[1] + 1) / n
    values = np.full((len(rows), 7), -1.0)
    values[:, 2] -= flow
    values[:, 3] = 6 + flow + (1 / gap - 1) * sum((a == 0) * 1 + (a == n - 1) for a in at)
    columns = rows[:, None] + np.array([-n * n, -n, -1, 0, 1, n, n * n], dtype=PETSc.IntType)
    if rough:
        values *= (1 + rough * np.sin(rows[:, None])) * (1 + rough * np.sin(columns))
    kept = np.stack([a > 0 for a in at[::-1]] + [rows >= 0] + [a < n - 1 for a in at], axis=1)
    return assemble(((len(rows), n**3),) * 2, columns, values, kept)


def line(n):
    rows = local_points(n, 1)[0]
    columns = rows[:, None] + np.array([-1, 0, 1], dtype=PETSc.IntType)
    values = np.tile([-1.0, 2.0, -1.0], (len(rows), 1))
    return assemble(((len(rows), n),) * 2, columns, values, (columns >= 0) & (columns < n))


def prolongation(n):
    rows, (i, j, k) = local_points(n, 3)
    m = n // 2
    parents = (i // 2 + m * (j // 2 + m * (k // 2)))[:, None]
    size = ((len(rows), n**3), (len(local_points(m, 3)[0]), m**3))
    return assemble(size, parents, np.ones(parents.shape), parents >= 0)


def timed_solve(a, settings, prepare=None, limit=10000):
    options = PETSc.Options()
    words = settings.split()
    for key, value in zip(words[::2], words[1::2]):
        options[key] = value
    x, b = a.createVecs()
    b.set(1)
    WORLD.barrier()
    start = time.perf_counter()
    ksp = PETSc.KSP().create()
    ksp.setOperators(a)
    ksp.setTolerances(rtol=TOL, max_it=limit)
    if prepare:
        prepare(ksp.getPC())
    ksp.setFromOptions()
    ksp.solve(b, x)
    seconds = time.perf_counter() - start
    r = b.duplicate()
    a.mult(x, r)
    r.axpy(-1, b)
    result = dict(seconds=seconds, iterations=ksp.getIterationNumber(), residual=r.norm() / b.norm(), hottest=x.max()[1])
    ksp.destroy()
    for key in words[::2]:
        options.delValue(key)
    return result


def fastest(results):
    return min(results, key=lambda result: result["seconds"])


def in_best_format(a, settings, repeats=1):
    formats = [a, a.convert("sell", PETSc.Mat())]
    trials = [min(timed_solve(form, settings, limit=10)["seconds"] for _ in range(2)) for form in formats]
    choice = on_any_rank(trials[1] < trials[0])
    return dict(fastest(timed_solve(formats[choice], settings) for _ in range(repeats)), format=("aij", "sell")[choice])


def on_any_rank(flag):
    votes = PETSc.Vec().createMPI((1, None))
    votes.array[0] = flag
    return int(votes.sum() > 0)


def geometric(n):
    """The levels of examples/multigrid.lua, under the fastest of PETSc's smoothers."""
    levels, gap, weight = [], 1.0, 1.0
    while n >= 4:
        a = stencil(n, gap=gap)
        a.scale(weight)
        levels.insert(0, (a, prolongation(n) if n > 4 else None))
        n, gap, weight = n // 2, gap / 2 + 0.25, 2 * weight

    def prepare(pc):
        pc.setType("mg")
        pc.setMGLevels(len(levels))
        for level, (a, up) in enumerate(levels):
            pc.getMGSmoother(level).setOperators(a)
            if level > 0:
                pc.setMGInterpolation(level, up)

    common = f"{CG} {TRUE_NORM} mg_levels_ksp_type "
    chebyshev = "chebyshev mg_levels_pc_type jacobi mg_levels_ksp_chebyshev_eigenvalues 0.333,2 mg_levels_ksp_max_it "
    smoothers = [chebyshev + "1", chebyshev + "2", "richardson mg_levels_pc_type sor mg_levels_ksp_max_it 1"]
    return fastest(dict(timed_solve(levels[-1][0], common + s, prepare), smoother=k) for k, s in enumerate(smoothers))


CG = "ksp_type cg"
TRUE_NORM = "ksp_norm_type unpreconditioned"
# Under a constant diagonal the natural norm is the true one, and saves a reduction.
JACOBI = f"{CG} pc_type jacobi ksp_norm_type natural"
RIGHT = "pc_type jacobi ksp_pc_side right"
ALGEBRAIC = {
    "icc": "pc_type bjacobi sub_pc_type icc",
    "gamg": "pc_type gamg",
    "boomeramg": "pc_type hypre pc_hypre_boomeramg_coarsen_type HMIS pc_hypre_boomeramg_interp_type ext+i "
    "pc_hypre_boomeramg_P_max 4 pc_hypre_boomeramg_agg_nl 1",
}
CASES = {
    "cg": lambda n: in_best_format(stencil(n), JACOBI, repeats=2),
    "rough": lambda n: in_best_format(stencil(n, 0.0, 0.1), f"{CG} pc_type jacobi {TRUE_NORM}", repeats=2),
    "line": lambda n: in_best_format(line(n), JACOBI, repeats=100),
    "gmres": lambda n: in_best_format(stencil(n, 1.0, 0.1), f"ksp_type gmres {RIGHT}"),
    "bicgstab": lambda n: in_best_format(stencil(n, 1.0, 0.1), f"ksp_type bcgs {RIGHT}", repeats=2),
    "mg": geometric,
}

for case in sys.argv[2:]:
    size = int(sys.argv[1])
    if case in ALGEBRAIC:
        outcome = timed_solve(stencil(size), f"{CG} {TRUE_NORM} {ALGEBRAIC[case]}")
    else:
        outcome = CASES[case](size)
    PETSc.Sys.Print(f"case={case}", *(f"{key}={value}" for key, value in outcome.items()))

/* The peers of tests/bench/tasks.lua. `tasks empty TILES` times empty tasks in Cholesky's pattern,
 * on the engine and with OpenMP's `depend`. `tasks cholesky N ORDER` times the tile calls of
 * examples/tile_cholesky.lua, made from C. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/threads.h"
#include "linalg/dense.h"
#include "tile/tasks.h"

enum { EMPTY_TASKS = 500000, LEAST_ROUNDS = 3 };

typedef struct pattern {
    ts_task_body *factor, *solve, *square, *update;
    const ts_matrix *a;
} pattern;

static void check(ts_status status, const ts_error *err)
{
    if (!status) return;
    fprintf(stderr, "%s\n", err->message);
    exit(1);
}

static ts_status nothing(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)task, (void)worker, (void)err;
    return TS_OK;
}

static ts_status factor(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker;
    return ts_potrf(ts_task_block(task, 0)) < 0 ? TS_OK : TS_FAIL(err, TS_INVALID, "a bad pivot");
}

static ts_status solve(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    ts_trsm((ts_triangle){.right = true, .op = TS_ADJOINT}, 1, ts_task_block(task, 0),
            ts_task_block(task, 1));
    return TS_OK;
}

static ts_status update(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const int last = task->use_count - 1;
    const ts_gemm_plan plan = {TS_PLAIN, TS_ADJOINT, -1, 1,
                               .part = last == 1 ? TS_LOWER : TS_WHOLE};
    return ts_multiply_tiles(&plan, ts_task_data(task, 0), ts_task_data(task, last - 1),
                             ts_task_data(task, last), worker, err);
}

static void loop(ts_graph *graph, void *context)
{
    const pattern *p = context;
    const ts_matrix *a = p->a;
    for (int64_t k = 0; k < a->tile_rows; k++) {
        ts_submit(graph, (ts_task){p->factor, -1, TS_USES(ts_modify(a, k, k))});
        for (int64_t i = k + 1; i < a->tile_rows; i++)
            ts_submit(graph,
                      (ts_task){p->solve, -1, TS_USES(ts_read(a, k, k), ts_modify(a, i, k))});
        for (int64_t j = k + 1; j < a->tile_rows; j++) {
            ts_submit(graph, (ts_task){p->square, TS_USES(ts_read(a, j, k), ts_modify(a, j, j))});
            for (int64_t i = j + 1; i < a->tile_rows; i++)
                ts_submit(graph, (ts_task){p->update, TS_USES(ts_read(a, i, k), ts_read(a, j, k),
                                                              ts_modify(a, i, j))});
        }
    }
}

static double time_engine(ts_graph *graph, pattern p)
{
    ts_error err;
    const double start = ts_seconds();
    check(ts_graph_run(graph, loop, &p, &err), &err);
    return ts_seconds() - start;
}

/* The barrier keeps the compiler from dropping the task. */
#define EMPTY __asm__ volatile("" ::: "memory")

static double time_openmp(int64_t nt, const ts_tile *t)
{
    (void)t; /* GCC does not count `depend` as a use */
    const double start = ts_seconds();
#pragma omp parallel num_threads(ts_thread_count())
#pragma omp single
    for (int64_t k = 0; k < nt; k++) {
#pragma omp task depend(inout : t[k + k * nt])
        EMPTY;
        for (int64_t i = k + 1; i < nt; i++) {
#pragma omp task depend(in : t[k + k * nt]) depend(inout : t[i + k * nt])
            EMPTY;
        }
        for (int64_t j = k + 1; j < nt; j++) {
#pragma omp task depend(in : t[j + k * nt]) depend(inout : t[j + j * nt])
            EMPTY;
            for (int64_t i = j + 1; i < nt; i++) {
#pragma omp task depend(in : t[i + k * nt], t[j + k * nt]) depend(inout : t[i + j * nt])
                EMPTY;
            }
        }
    }
    return ts_seconds() - start;
}

static void empty_tasks(ts_graph *graph, int64_t nt)
{
    ts_error err;
    ts_matrix a;
    check(ts_matrix_init(&a, nt, nt, 1, false, &err), &err);
    double engine = INFINITY, openmp = INFINITY;
    const double tasks = (double)(nt * (nt + 1) * (nt + 2)) / 6;
    for (int round = 0; round < LEAST_ROUNDS || round * tasks < EMPTY_TASKS; round++) {
        engine =
            fmin(engine, time_engine(graph, (pattern){nothing, nothing, nothing, nothing, &a}));
        openmp = fmin(openmp, time_openmp(nt, a.tiles));
    }
    printf("threads=%d engine=%g openmp=%g\n", ts_thread_count(), engine / tasks, openmp / tasks);
    ts_matrix_release(&a);
}

static void cholesky(ts_graph *graph, int64_t n, int64_t order)
{
    ts_error err;
    ts_array entries;
    ts_matrix a;
    check(ts_array_new(TS_F64, 2, (int64_t[]){n, n}, &entries, &err), &err);
    const ts_dense dense = {entries, n, .columns = n};
    check(ts_dense_view(&dense, &(ts_tiling){.order = order}, TS_READ_WRITE, &a, &err), &err);
    double *x = ts_array_acquire(&entries, TS_WRITE), best = INFINITY;
    const int rounds = n > 3000 ? LEAST_ROUNDS : 3 * LEAST_ROUNDS;
    for (int round = 0; round < rounds; round++) {
        for (int64_t j = 0; j < n; j++)
            for (int64_t i = 0; i < n; i++) x[i + j * n] = 1 / (double)(1 + llabs(i - j));
        best = fmin(best, time_engine(graph, (pattern){factor, solve, update, update, &a}));
    }
    printf("rounds=%d seconds=%g last=%.17g\n", rounds, best, x[n * n - 1]);
    ts_matrix_release(&a);
    ts_array_release(&entries);
}

int main(int argc, char **argv)
{
    ts_error err;
    ts_graph *graph;
    check(ts_graph_new(&graph, &err), &err);
    if (argc == 3 && strcmp(argv[1], "empty") == 0)
        empty_tasks(graph, strtoll(argv[2], NULL, 10));
    else if (argc == 4)
        cholesky(graph, strtoll(argv[2], NULL, 10), strtoll(argv[3], NULL, 10));
    else
        check(TS_FAIL(&err, TS_INVALID, "usage: tasks empty TILES | tasks cholesky N ORDER"), &err);
    ts_graph_free(graph);
    return 0;
}

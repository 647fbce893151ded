/* The engine on any number of ranks. #ranks */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/random.h"
#include "base/threads.h"
#include "check.h"
#include "linalg/cholesky.h"
#include "linalg/dense.h"
#include "linalg/precision.h"
#include "ranks.h"

enum { CELLS = 12, STEPS = 6000, MANY_CELLS = 70000 }; /* many: more than tags, or than in flight */

typedef struct cell {
    ts_handle handle;
    uint64_t *value;
} cell;

static cell cells[MANY_CELLS];
static uint64_t values[MANY_CELLS];
static int64_t failing_step;
static ts_error error;

static ts_region cell_region(const ts_handle *handle)
{
    return (ts_region){((const cell *)handle)->value, sizeof(uint64_t), 1, sizeof(uint64_t)};
}

static void relocate_cell(ts_handle *handle, void *data, int64_t pitch)
{
    (void)pitch;
    ((cell *)handle)->value = data;
}

static const ts_handle_kind CELL = {
    .description_bytes = sizeof(cell), .region = cell_region, .relocate = relocate_cell};

static void clear_cells(void)
{
    for (int i = 0; i < MANY_CELLS; i++) {
        values[i] = (uint64_t)i;
        cells[i] = (cell){.handle.kind = &CELL, .value = values + i};
    }
}

static ts_use use_of(int i, ts_access access)
{
    return (ts_use){&cells[i].handle, access, .home = 1 + i % ts_rank_count()};
}

static ts_status run(int threads, ts_graph_loop *loop, void *context)
{
    ts_graph *graph;
    ts_set_thread_count(threads);
    ts_status status = ts_graph_new(&graph, &error);
    if (!status) status = ts_graph_run(graph, loop, context, &error);
    ts_graph_free(graph);
    return status;
}

/* Any change in the order of conflicting steps changes the values for good. */
static ts_status scramble(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker;
    if (task->row == failing_step) {
        err->index = task->row;
        return TS_FAIL(err, TS_INVALID, "step %d failed", (int)task->row);
    }
    uint64_t mixed = (uint64_t)task->row;
    for (int i = 0; i < task->use_count; i++)
        mixed = mixed * 0x9e3779b97f4a7c15U + *((cell *)ts_task_data(task, i))->value;
    for (int i = 0; i < task->use_count; i++)
        if (task->uses[i].access & TS_WRITE)
            *((cell *)ts_task_data(task, i))->value = mixed ^ mixed >> 29;
    return TS_OK;
}

static void submit_or_run(ts_graph *graph, ts_task task)
{
    if (graph)
        ts_submit(graph, task);
    else
        scramble(&task, NULL, &error);
}

static void random_steps(ts_graph *graph, void *context)
{
    (void)context;
    for (int64_t step = 0; step < STEPS; step++) {
        double u[CELLS + 2];
        ts_random_uniform((ts_random){7, TS_STREAM_RAND}, 16 * step, CELLS + 2, u);
        ts_use uses[CELLS];
        ts_task task = {scramble, (int64_t)(5 * u[CELLS]), .row = step, .uses = uses};
        if (u[CELLS + 1] < 0.2) task.home = 1 + (int)(step % ts_rank_count());
        for (int i = 0; i < CELLS; i++)
            if (u[i] < 0.25)
                uses[task.use_count++] = use_of(i, u[i] < 0.06 ? TS_READ_WRITE : TS_READ);
        submit_or_run(graph, task);
    }
    for (int i = 0; graph && i < CELLS; i++) ts_submit_broadcast(graph, use_of(i, TS_READ), 0);
}

static void each_reads_its_neighbour(ts_graph *graph, void *context)
{
    (void)context;
    for (int i = 0; i + 1 < MANY_CELLS; i++)
        submit_or_run(
            graph, (ts_task){scramble, TS_USES(use_of(i + 1, TS_READ), use_of(i, TS_READ_WRITE))});
}

static void check_against_sequence(ts_graph_loop *loop, int threads, int count, bool everywhere)
{
    static uint64_t expected[MANY_CELLS];
    failing_step = -1;
    clear_cells();
    loop(NULL, NULL);
    memcpy(expected, values, sizeof values);
    clear_cells();
    CHECK(run(threads, loop, NULL) == TS_OK);
    int wrong = 0;
    for (int i = 0; i < count; i++)
        wrong += (everywhere || i % ts_rank_count() == ts_rank()) && values[i] != expected[i];
    CHECK(wrong == 0);
}

static void gives_the_sequential_result(void)
{
    check_against_sequence(random_steps, 1, CELLS, true);
    check_against_sequence(random_steps, 2, CELLS, true);
}

static void carries_more_messages_than_there_are_tags(void)
{
    check_against_sequence(each_reads_its_neighbour, 1, MANY_CELLS, false);
}

static void gives_every_rank_a_failure_and_leaves_no_message(void)
{
    for (int64_t step = 0; step < 400; step += 37) {
        char expected[32];
        snprintf(expected, sizeof expected, "step %d failed", (int)step);
        clear_cells();
        failing_step = step;
        CHECK(run(1 + (int)(step % 2), random_steps, NULL) == TS_INVALID);
        CHECK(strcmp(error.message, expected) == 0 && error.index == step);
    }
    check_against_sequence(random_steps, 1, CELLS, true);
}

static void gives_every_rank_an_interrupt(void)
{
    failing_step = -1;
    ts_set_interrupted(ts_rank() == ts_rank_count() - 1);
    CHECK(run(1, random_steps, NULL) == TS_INTERRUPTED);
    ts_set_interrupted(false);
}

static void fill_autoregressive(const ts_source *source, int64_t row, int64_t column,
                                const ts_block *out)
{
    (void)source;
    for (int64_t j = 0; j < out->columns; j++)
        for (int64_t i = 0; i < out->rows; i++)
            *(double *)ts_block_at(out, i, j) = pow(0.5, (double)llabs(row + i - column - j));
}

/* The ranks other than its owner that hold a tile in row i from column k on, or in column i. */
static int64_t ranks_reading(const ts_matrix *a, int64_t i, int64_t k)
{
    int64_t count = 0;
    for (ts_home home = 1; home <= ts_rank_count(); home++) {
        bool reads = false;
        for (int64_t j = k + 1; j <= i; j++) reads |= ts_tile_home(a, i, j) == home;
        for (int64_t j = i + 1; j < a->tile_rows; j++) reads |= ts_tile_home(a, j, i) == home;
        count += reads && home != ts_tile_home(a, i, k);
    }
    return count;
}

/* Sends of whole f64 tiles, over those that the layout needs. */
static double cholesky_traffic(const char *bands, int64_t tiles)
{
    enum { ORDER = 64 };
    const int64_t n = tiles * ORDER;
    ts_matrix a;
    ts_graph *graph;
    ts_precision precision;
    CHECK(!ts_graph_new(&graph, &error) && !ts_parse_precision(bands, &precision, &error));
    CHECK(!ts_matrix_init_on_ranks(&a, n, n, ORDER, true, NULL, &error));
    ts_apply_bands(&precision, &a);
    CHECK(!ts_matrix_place(&a, "the matrix", &error));
    int64_t sent = -ts_bytes_sent(), needed = 0;
    CHECK(!ts_cholesky(graph, &a, &(ts_source){.fill = fill_autoregressive}, &error));
    sent += ts_bytes_sent();
    ts_allreduce(&sent, 1, TS_I64, TS_BY_SUM);
    CHECK(fabs(ts_cholesky_logdet(&a) - (double)(n - 1) * log(0.75)) < 1e-3);
    for (ts_walk w = ts_every_tile(&a); ts_next(&w);) needed += ranks_reading(&a, w.i, w.j);
    ts_matrix_release(&a);
    ts_graph_free(graph);
    return (double)(sent + 1) / (double)(needed * ORDER * ORDER * 8 + 1);
}

static void sends_a_tile_once_to_each_rank_that_reads_it(void)
{
    const double traffic = cholesky_traffic("f64", 11);
    CHECK(traffic >= 1 && traffic < 1.03);
}

/* Only the farthest tiles are f64, and of their readers only a few are. */
static void narrows_a_tile_for_readers_in_f32(void)
{
    CHECK(ts_rank_count() == 1 || cholesky_traffic("70S:30D", 11) < 0.56);
}

static void checks_symmetry_without_sending_tiles(void)
{
    enum { ORDER = 150, SIZE = 4 * ORDER + 7 };
    const ts_tiling tiling = {ORDER, ts_rank_count() > 1, .how.grid = ts_default_grid(SIZE, SIZE)};
    ts_dense a = {.rows = SIZE, .columns = SIZE, .order = ORDER};
    if (tiling.spread) a.how = tiling.how;
    ts_matrix view;
    CHECK(!ts_dense_new(&a, TS_F64, &error));
    CHECK(!ts_dense_view(&a, &tiling, TS_WRITE, &view, &error));
    for (ts_walk w = ts_tiles(&view); ts_next(&w);)
        fill_autoregressive(NULL, w.i * ORDER, w.j * ORDER, &w.tile->block);
    const int64_t sent = ts_bytes_sent();
    CHECK(!ts_dense_check_hermitian(&a, &tiling, NULL, 1, &error));
    CHECK(ts_bytes_sent() == sent);
    ts_matrix_release(&view);
    ts_array_release(&a.entries);
}

/* For the benchmark. */
static int print_traffic(int64_t tiles)
{
    const double traffic = cholesky_traffic("f64", tiles);
    if (ts_rank() == 0) printf("traffic=%.4f\n", traffic);
    ts_finish_job();
    return checks_failed > 0;
}

int main(int count, char **words)
{
    join_job();
    if (count > 1) return print_traffic(strtoll(words[1], NULL, 10));
    RUN(gives_the_sequential_result);
    RUN(carries_more_messages_than_there_are_tags);
    RUN(gives_every_rank_a_failure_and_leaves_no_message);
    RUN(gives_every_rank_an_interrupt);
    RUN(sends_a_tile_once_to_each_rank_that_reads_it);
    RUN(narrows_a_tile_for_readers_in_f32);
    RUN(checks_symmetry_without_sending_tiles);
    ts_finish_job();
    return check_summary();
}

/* Random programs of tasks on the CPU and on devices give their sequential loop's result.
 * #device #evict */
#include <math.h>

#include "base/interrupt.h"
#include "tile/device.h"
#include "tile/walk.h"

#include "devices.h"

enum { ORDER = 100, TILES = 9, SIDE = ORDER * TILES, STEPS = 700 };

typedef enum flavour { ANYWHERE, CPU_ONLY, DECLINED, FAILING, INTERRUPTING } flavour;

typedef struct step {
    int from, to;
    bool overwrites;
    flavour flavour;
} step;

typedef struct program {
    step steps[STEPS];
} program;

/* B <- B + A / 2, or A / 2. */
static ts_status add_half(const ts_task *task, ts_worker *worker, ts_error *failure)
{
    (void)worker, (void)failure;
    const ts_block *a = &((ts_tile *)ts_task_data(task, 0))->block;
    const ts_block *b = &((ts_tile *)ts_task_data(task, 1))->block;
    for (int64_t j = 0; j < ORDER; j++) {
        const double *from = ts_block_at(a, 0, j);
        double *to = ts_block_at(b, 0, j);
        for (int64_t i = 0; i < ORDER; i++) to[i] = (task->column ? 0 : to[i]) + from[i] / 2;
    }
    return TS_OK;
}

static ts_status queue_half(ts_batch *batch, ts_error *failure)
{
    if (batch->variant == FAILING) return TS_FAIL(failure, TS_INVALID, "a body failed");
    if (batch->variant == INTERRUPTING) ts_set_interrupted(true);
    const ts_blocks a = ts_batch_tiles(batch, 0), b = ts_batch_tiles(batch, 1);
    ts_blocks_move(batch, 0.5, &a, &b, batch->tasks[0]->column ? 0 : TS_ADDING);
    return batch->status;
}

static int64_t plan_half(const ts_task *task, const ts_device *device)
{
    (void)device;
    return task->row == DECLINED ? TS_ON_THE_CPU : task->row;
}

static const ts_device_body HALF = {queue_half, .plan = plan_half};

static ts_graph *graph;
static ts_matrix matrix, *const a = &matrix;
static double entries[SIDE * SIDE], values[TILES * TILES];
static uint64_t free_at_first;
static bool capped;

static void loop(ts_graph *running, void *context)
{
    const program *p = context;
    for (const step *s = p->steps; s < p->steps + STEPS; s++)
        ts_submit(running, (ts_task){add_half, .row = s->flavour, .column = s->overwrites,
                                     TS_USES(ts_read(a, s->from % TILES, s->from / TILES),
                                             ts_tile_use(a, s->to % TILES, s->to / TILES,
                                                         s->overwrites ? TS_WRITE : TS_READ_WRITE)),
                                     .on_device = s->flavour == CPU_ONLY ? NULL : &HALF});
}

static int below(int limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int)(state >> 33) % limit;
}

/* Tile t holds values[t] times the place of each entry in it. */
static void draw(program *p)
{
    for (step *s = p->steps; s < p->steps + STEPS; s++) {
        const int from = below(TILES * TILES), kind = below(8);
        *s = (step){from, (from + 1 + below(TILES * TILES - 1)) % (TILES * TILES), below(4) == 0,
                    kind <= DECLINED ? (flavour)kind : ANYWHERE};
        values[s->to] = (s->overwrites ? 0 : values[s->to]) + values[s->from] / 2;
    }
}

static double entry(int64_t i, int64_t j)
{
    return values[i / ORDER + j / ORDER * TILES] * (double)(1 + i % ORDER + j % ORDER * ORDER);
}

static void reset(void)
{
    OK(ts_matrix_place(a, "the test", &err));
    for (int t = 0; t < TILES * TILES; t++) values[t] = t + 1;
    for (ts_walk w = ts_tiles(a); ts_next(&w);)
        for (int64_t j = 0; j < ORDER; j++)
            for (int64_t i = 0; i < ORDER; i++)
                *(double *)ts_block_at(&w.tile->block, i, j) =
                    entry(w.i * ORDER + i, w.j * ORDER + j);
}

static bool holds_the_values(void)
{
    ts_matrix_read(a, 0, 0, &(ts_block){entries, SIDE, SIDE, SIDE, TS_F64});
    for (int64_t j = 0; j < SIDE; j++)
        for (int64_t i = 0; i < SIDE; i++)
            if (!(fabs(entries[i + j * SIDE] / entry(i, j) - 1) < 1e-13)) return false;
    return true;
}

static void run_random(void)
{
    static program p;
    draw(&p);
    OK(ts_graph_run(graph, loop, &p, &err));
}

static bool is_on_a_device(void)
{
    bool any = false;
    for (ts_walk w = ts_tiles(a); ts_next(&w);) any |= w.tile->handle.residence != NULL;
    return any;
}

static void survives(flavour fault, ts_status expected)
{
    static program p;
    draw(&p);
    p.steps[STEPS / 2].flavour = fault;
    CHECK(ts_graph_run(graph, loop, &p, &err) == expected);
    ts_set_interrupted(false);
    reset();
    run_random();
    CHECK(holds_the_values());
}

static void works_in_a_buffer_of_the_callers(void)
{
    enum { LEADING = ORDER + 3 };
    static double own[LEADING * ORDER];
    reset();
    values[0] = 77;
    for (int64_t j = 0; j < ORDER; j++)
        for (int64_t i = 0; i < ORDER; i++) own[i + j * LEADING] = entry(i, j);
    const ts_place place = uploaded(own, sizeof own);
    ts_handle *handle = &ts_tile_at(a, 0, 0)->handle;
    OK(ts_handle_adopt(handle, place, LEADING * sizeof *own, &err));
    run_random();
    OK(ts_handle_return(handle, &err));
    download(own, place, sizeof own);
    CHECK(values[0] != 77 && fabs(own[5 + 7 * LEADING] / entry(5, 7) - 1) < 1e-13);
    CHECK(holds_the_values());
    ts_handle_forget(handle);
    ts_buffer_free(place.buffer);
}

static void gives_the_host_every_result(void)
{
    reset();
    run_random();
    CHECK(!is_on_a_device() && holds_the_values());
    for (int i = 0; i < device_count; i++) {
        const ts_device_work work = ts_device_work_of(devices[i]);
        CHECK(work.tasks > work.batches && (work.evictions > 0) == capped);
    }
}

static void outlives_failures_and_interrupts(void)
{
    survives(FAILING, TS_INVALID);
    survives(INTERRUPTING, TS_INTERRUPTED);
}

static void keeps_tiles_until_they_or_their_room_are_needed(void)
{
    ts_matrix_keep_on_devices(a, NULL, NULL);
    run_random();
    CHECK(is_on_a_device());
    ts_buffer *all = NULL;
    if (capped) OK(ts_buffer_new(devices[0], free_at_first, &all, &err));
    ts_buffer_free(all);
    run_random();
    OK(ts_device_select("cpu", &err));
    run_random();
    CHECK(holds_the_values());
    ts_graph_prefer(graph, devices[0]);
    survives(FAILING, TS_INVALID);
}

static void gives_back_all_its_memory(void)
{
    ts_matrix_release(a);
    CHECK(!capped || ts_device_available(devices[0]) == free_at_first);
}

int main(void)
{
    open_devices();
    free_at_first = ts_device_available(devices[0]);
    capped = getenv("TESSERA_DEVICE_MEMORY");
    if (ts_graph_new(&graph, &err) || ts_matrix_init(a, SIDE, SIDE, ORDER, false, &err)) return 1;
    RUN(gives_the_host_every_result);
    RUN(outlives_failures_and_interrupts);
    RUN(keeps_tiles_until_they_or_their_room_are_needed);
    RUN(works_in_a_buffer_of_the_callers);
    RUN(gives_back_all_its_memory);
    ts_graph_free(graph);
    return check_summary();
}

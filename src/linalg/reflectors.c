#include "linalg/reflectors.h"

#include <stdlib.h>

#include "base/memory.h"
#include "device/device.h"

/* A segment has enough entries to be worth a task, and no more than the cache holds unless the
 * matrix is so wide that its updates matter more. */
enum { SEGMENT_ENTRIES = 1 << 15, MOST_SEGMENT_ROWS = 4096, MOST_CHAINS = 64 };

static bool is_across(const ts_reflectors *q)
{
    return q->clearing == TS_RIGHT_OF_BAND;
}

/* The number of tiles along a panel, from the matrix's edge, and the number of such lines. */
static int64_t line_length(const ts_reflectors *q)
{
    return is_across(q) ? q->a->tile_columns : q->a->tile_rows;
}

static int64_t line_count(const ts_reflectors *q)
{
    return is_across(q) ? q->a->tile_rows : q->a->tile_columns;
}

static int64_t segment_tiles(const ts_reflectors *q)
{
    const ts_matrix *a = q->a;
    if (q->clearing == TS_BELOW_BAND) return line_length(q);
    const int64_t cached = SEGMENT_ENTRIES / ts_min(a->order, a->columns);
    const int64_t wide = ts_min(4 * a->columns, MOST_SEGMENT_ROWS);
    return ts_divide_up(ts_max(cached, wide), a->order);
}

typedef struct planner {
    ts_panel_step *steps; /* NULL to count them */
    int64_t count, slots, heads;
    bool spells_out; /* an identity gets a head too, so that a device needs nothing but products */
} planner;

static void add_step(planner *p, ts_panel_step step)
{
    step.slot = p->slots++;
    step.head = step.triangular && !p->spells_out ? -1 : p->heads++;
    if (p->steps) p->steps[p->count] = step;
    p->count++;
}

/* Chains are numbered in the order of their pivots, so a ragged last tile is never merged into. */
static void plan_panel(const ts_reflectors *q, int64_t k, planner *p)
{
    const ts_rank_grid grid = q->a->grid;
    const int64_t top = k + (q->clearing != TS_BELOW_DIAGONAL), end = line_length(q);
    const int64_t stride = q->clearing == TS_BELOW_BAND ? 1
                           : is_across(q)               ? grid.columns
                                                        : grid.rows;
    const int64_t segment = segment_tiles(q), share = ts_divide_up(end - top, MOST_CHAINS);
    const int64_t chain = share > 2 * segment ? ts_round_up(share, segment) : 2 * segment;
    int64_t chains = 0;
    p->slots = p->heads = 0;
#define PIVOT(number) (top + (number) / stride * chain * stride + (number) % stride)
    for (int64_t pivot; (pivot = PIVOT(chains)) < end; chains++) {
        const int64_t length = ts_min(chain, ts_divide_up(end - pivot, stride));
        add_step(p, (ts_panel_step){pivot, pivot + stride, ts_min(segment, length) - 1,
                                    .stride = stride});
        for (int64_t done = segment; done < length; done += segment)
            add_step(p,
                     (ts_panel_step){pivot, pivot + done * stride, ts_min(segment, length - done),
                                     stride, .triangular = true});
    }
    for (int64_t gap = 1; gap < chains; gap *= 2)
        for (int64_t c = 0; c + gap < chains; c += 2 * gap)
            add_step(p, (ts_panel_step){PIVOT(c), PIVOT(c + gap), 1, 1, .triangular = true});
#undef PIVOT
}

ts_status ts_reflectors_init(ts_reflectors *q, const ts_tiling *tiling, const ts_matrix *a,
                             ts_dtype dtype, ts_clearing clearing, ts_error *err)
{
    *q = (ts_reflectors){a, .clearing = clearing};
    q->panels = ts_min(line_count(q), line_length(q) - (clearing != TS_BELOW_DIAGONAL));
    planner p = {.spells_out = tiling->device || ts_default_device()};
    int64_t slots = 0, heads = 0;
    for (int64_t k = 0; k < q->panels; k++) {
        plan_panel(q, k, &p);
        if (p.slots > slots) slots = p.slots;
        if (p.heads > heads) heads = p.heads;
    }
    q->downwards = clearing == TS_BELOW_DIAGONAL && a->tile_rows >= 4 * segment_tiles(q) &&
                   a->rows >= 8 * a->columns;
    const char *what = "the reflectors";
    q->steps = ts_allocate(p.count, sizeof *q->steps, what, err);
    q->starts = ts_allocate_zeroed(q->panels + 1, sizeof *q->starts, what, err);
    q->uses = ts_allocate(2 * segment_tiles(q) + 4, sizeof *q->uses, what, err);
    const bool has_room = q->steps && q->starts && q->uses;
    ts_status status = ts_dense_agree(tiling, has_room ? TS_OK : TS_NO_MEMORY, err);
    if (status || !has_room) return status;
    p = (planner){.steps = q->steps, .spells_out = p.spells_out};
    for (int64_t k = 0; k < q->panels; k++) {
        plan_panel(q, k, &p);
        q->starts[k + 1] = p.count;
    }
    const int64_t width = ts_min(a->order, a->columns);
    const int64_t columns = ts_min(q->panels * a->order, a->columns);
    if ((status = ts_stage_beside(tiling, dtype, slots * width, columns, width, &q->t, err)))
        return status;
    return ts_stage_beside(tiling, dtype, heads * a->order, columns, a->order, &q->heads, err);
}

void ts_reflectors_release(ts_reflectors *q)
{
    ts_matrix_release(&q->t);
    ts_matrix_release(&q->heads);
    free(q->steps);
    free(q->starts);
    free(q->uses);
    *q = (ts_reflectors){0};
}

static ts_use use_on_line(const ts_matrix *a, bool across, int64_t line, int64_t i,
                          ts_access access)
{
    return ts_tile_use(a, across ? line : i, across ? i : line, access);
}

/* Lists the step's tiles of one column, or row, but for the pivot. Returns the list's end. */
static ts_use *list_tiles(ts_use *uses, const ts_panel_step *step, const ts_matrix *a, bool across,
                          int64_t line, ts_access access)
{
    for (int64_t i = 0; i < step->count; i++)
        *uses++ = use_on_line(a, across, line, step->first + i * step->stride, access);
    return uses;
}

static ts_use *list_t_and_head(ts_use *uses, const ts_reflectors *q, const ts_panel_step *step,
                               int64_t k, ts_access access)
{
    *uses++ = ts_tile_use(&q->t, step->slot, k, access);
    if (step->head >= 0) *uses++ = ts_tile_use(&q->heads, step->head, k, access);
    return uses;
}

static int64_t flags_of(const ts_reflectors *q, const ts_panel_step *step)
{
    return is_across(q) * TS_ACROSS + step->triangular * TS_TRIANGULAR +
           (step->head >= 0) * TS_HAS_HEAD;
}

static void submit_factor(ts_graph *graph, const ts_reflectors *q, const ts_panel_step *step,
                          int64_t k, int64_t priority)
{
    q->uses[0] = use_on_line(q->a, is_across(q), k, step->pivot, TS_READ_WRITE);
    ts_use *end = list_tiles(q->uses + 1, step, q->a, is_across(q), k, TS_READ_WRITE);
    end = list_t_and_head(end, q, step, k, TS_READ_WRITE);
    ts_submit(graph, (ts_task){ts_factor_panel, priority, .row = flags_of(q, step),
                               .use_count = (int)(end - q->uses), q->uses, .kind = "panel"});
}

/* Applies one step to a column of C, or from the right to a row. */
static void submit_reflect(ts_graph *graph, const ts_reflectors *q, const ts_panel_step *step,
                           int64_t k, ts_application how, const ts_matrix *c, int64_t line,
                           int64_t priority)
{
    q->uses[0] = use_on_line(c, how.right, line, step->pivot, TS_READ_WRITE);
    ts_use *end = list_tiles(q->uses + 1, step, c, how.right, line, TS_READ_WRITE);
    end = list_t_and_head(end, q, step, k, TS_READ);
    end = list_tiles(end, step, q->a, is_across(q), k, TS_READ);
    const int64_t flags =
        flags_of(q, step) + how.right * TS_FROM_RIGHT + how.adjoint * TS_BY_ADJOINT;
    ts_submit_recipe(graph, step->head >= 0 ? &ts_apply_panel : &ts_apply_headless_panel,
                     (ts_task){.priority = priority,
                               .row = flags,
                               .column = step->count + 1,
                               .use_count = (int)(end - q->uses),
                               .uses = q->uses});
}

void ts_expect_clearing(ts_graph *graph, const ts_reflectors *q)
{
    for (int64_t k = 0; k < q->panels; k++)
        ts_graph_expect(graph, (double)((q->starts[k + 1] - q->starts[k]) * (line_count(q) - k)));
}

void ts_submit_clear(ts_graph *graph, const ts_reflectors *q, int64_t k)
{
    const ts_application how = {.right = is_across(q), .adjoint = !is_across(q)};
    const int64_t end = q->clearing == TS_BELOW_BAND ? 0 : line_count(q);
    for (const ts_panel_step *step = q->steps + q->starts[k]; step < q->steps + q->starts[k + 1];
         step++) {
        submit_factor(graph, q, step, k,
                      q->downwards ? step->first : ts_step_priority(q->a, k, k) - 1);
        for (int64_t j = k + 1; j < end; j++)
            submit_reflect(graph, q, step, k, how, q->a, j,
                           q->downwards ? step->first : ts_step_priority(q->a, k, j));
    }
}

void ts_submit_apply(ts_graph *graph, const ts_reflectors *q, ts_application how,
                     const ts_matrix *c)
{
    const bool forward = how.right != how.adjoint;
    const int64_t lines = how.right ? c->tile_rows : c->tile_columns;
    for (int64_t done = 0; done < q->panels && !ts_graph_failed(graph); done++) {
        const int64_t k = forward ? done : q->panels - 1 - done;
        for (int64_t s = 0; s < q->starts[k + 1] - q->starts[k]; s++) {
            const ts_panel_step *step =
                q->steps + (forward ? q->starts[k] + s : q->starts[k + 1] - 1 - s);
            for (int64_t line = how.to_identity ? k : 0; line < lines; line++)
                submit_reflect(graph, q, step, k, how, c, line, 0);
        }
    }
}

#include "linalg/pieces.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "linalg/recording.h"
#include "parallel/overlaps.h"

typedef struct ts_neighbour {
    ts_piece *piece;
    struct ts_neighbour *next;
} ts_neighbour;

/* The pieces of a storage on which most views overlap many, as its rows and its columns do. Tasks
 * run together while they keep to one family, and a change of family waits for them all. */
typedef struct ts_crowd {
    ts_handle hub;
    const void *family; /* NULL after a task that mixed them */
    ts_piece *phase;
    int64_t last_time;
} ts_crowd;

int ts_compare_layouts(const ts_array *a, const ts_array *b)
{
    if (a->storage != b->storage) return (uintptr_t)a->storage < (uintptr_t)b->storage ? -1 : 1;
    if (a->dtype != b->dtype) return (int)a->dtype - (int)b->dtype;
    if (a->rank != b->rank) return a->rank - b->rank;
    const size_t bytes = (size_t)a->rank * sizeof *a->shape;
    const int order = memcmp(a->shape, b->shape, bytes);
    return order ? order : memcmp(a->strides, b->strides, bytes);
}

static int compare_used(const void *a, const void *b)
{
    return ts_compare_layouts(((const ts_used_view *)a)->view, ((const ts_used_view *)b)->view);
}

static bool introduce(void *a, void *b, void *err)
{
    ts_piece *first = a, *second = b;
    ts_neighbour *links = ts_recording_room(2 * sizeof *links, err);
    if (!links) return false;
    links[0] = (ts_neighbour){second, first->neighbours};
    links[1] = (ts_neighbour){first, second->neighbours};
    first->neighbours = &links[0], second->neighbours = &links[1];
    return true;
}

static bool stop(void *a, void *b, void *context)
{
    (void)a, (void)b, (void)context;
    return false;
}

/* A family is the views of one layout, unless two of those conflict: then each is its own. */
static ts_status form_crowd(const ts_used_view *views, int64_t count, ts_error *err)
{
    ts_crowd *crowd = ts_recording_room(sizeof *crowd, err);
    if (!crowd) return TS_NO_MEMORY;
    *crowd = (ts_crowd){0};
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_used(&views[first], &views[end]) == 0) end++;
        const bool apart = ts_visit_overlaps(views + first, end - first, stop, NULL);
        for (int64_t i = first; i < end; i++) {
            ts_piece *piece = views[i].owner;
            piece->neighbours = NULL;
            piece->crowd = crowd;
            piece->family = views[apart ? first : i].owner;
        }
    }
    return TS_OK;
}

ts_status ts_relate_pieces(ts_piece *first, int64_t count, ts_error *err)
{
    ts_used_view *views = ts_allocate(count + 1, sizeof *views, "the tasks' views", err);
    if (!views) return TS_NO_MEMORY;
    count = 0;
    for (ts_piece *p = first; p; p = p->next)
        if (p->view.offset >= 0 && ts_array_count(&p->view) > 0)
            views[count++] = (ts_used_view){&p->view, p->access & TS_WRITE, p};
    qsort(views, (size_t)count, sizeof *views, compare_used);
    ts_status status = TS_OK;
    for (int64_t start = 0, end = 0; start < count && !status; start = end) {
        while (end < count && views[end].view->storage == views[start].view->storage) end++;
        if (!ts_visit_overlaps(views + start, end - start, introduce, err))
            status = form_crowd(views + start, end - start, err);
    }
    free(views);
    return status;
}

static ts_status do_nothing(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)task, (void)worker, (void)err;
    return TS_OK;
}

/* Later uses of `to` follow the earlier writes of `from`, and with TS_WRITE its reads too. */
static void submit_edge(ts_graph *graph, ts_handle *from, ts_access access, ts_handle *to)
{
    ts_submit(graph, (ts_task){do_nothing, INT64_MIN,
                               TS_USES({from, .access = access}, {to, .access = TS_WRITE}),
                               .kind = "order"});
}

static void join_phase(ts_graph *graph, ts_piece *piece, int64_t time)
{
    ts_crowd *crowd = piece->crowd;
    if (crowd->family != piece->family) {
        for (; crowd->phase; crowd->phase = crowd->phase->next_in_phase) {
            submit_edge(graph, &crowd->phase->tile.handle, TS_WRITE, &crowd->hub);
            crowd->phase->in_phase = false;
        }
        crowd->family = crowd->last_time == time ? NULL : piece->family;
    }
    crowd->last_time = time;
    if (piece->in_phase) return;
    submit_edge(graph, &crowd->hub, TS_READ, &piece->tile.handle);
    piece->in_phase = true;
    piece->next_in_phase = crowd->phase;
    crowd->phase = piece;
}

static bool is_settled(const ts_use *use)
{
    return !ts_piece_of(use)->neighbours ||
           (ts_piece_of(use)->settled & use->access) == use->access;
}

static void follow_neighbours(ts_graph *graph, ts_piece *piece, bool writes, int64_t time)
{
    for (const ts_neighbour *n = piece->neighbours; n; n = n->next) {
        ts_piece *other = n->piece;
        if (writes && other->last_read > piece->write_ordered)
            submit_edge(graph, &other->tile.handle, TS_WRITE, &piece->tile.handle);
        else if (other->last_write > piece->read_ordered)
            submit_edge(graph, &other->tile.handle, TS_READ, &piece->tile.handle);
    }
    piece->read_ordered = time - 1;
    if (writes) piece->write_ordered = time - 1;
}

/* As a cache line is owned or shared: until a neighbour is used, the piece need not look again. */
static void settle(ts_piece *piece, bool writes, int64_t time)
{
    piece->settled = writes ? TS_READ_WRITE : TS_READ;
    for (const ts_neighbour *n = piece->neighbours; n; n = n->next) {
        n->piece->settled &= writes ? 0 : TS_READ;
        if (!writes && n->piece->last_write == time) piece->settled = 0;
    }
}

void ts_submit_order(ts_graph *graph, const ts_task *task, int64_t time)
{
    const ts_use *end = task->uses + task->use_count;
    for (const ts_use *use = task->uses; use < end; use++) {
        if (ts_piece_of(use)->crowd) join_phase(graph, ts_piece_of(use), time);
        if (!is_settled(use))
            follow_neighbours(graph, ts_piece_of(use), use->access & TS_WRITE, time);
    }
    for (const ts_use *use = task->uses; use < end; use++)
        *(use->access & TS_WRITE ? &ts_piece_of(use)->last_write : &ts_piece_of(use)->last_read) =
            time;
    for (const ts_use *use = task->uses; use < end; use++)
        if (!is_settled(use)) settle(ts_piece_of(use), use->access & TS_WRITE, time);
}

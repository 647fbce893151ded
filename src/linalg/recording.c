#include "linalg/recording.h"

#include <stdlib.h>
#include <string.h>

#include "array/on_device.h"
#include "array/promise.h"
#include "base/memory.h"
#include "comm/comm.h"
#include "linalg/dense.h"
#include "linalg/pieces.h"
#include "task/device.h"

enum { MOST_TASKS = 1 << 15, BUCKET_BITS = 16, CHUNK_BYTES = 32 << 10, ROOM_GRAIN = 16 };

/* The tasks keep their arrays alive, so they run once the script has made this much more. */
static const uint64_t MOST_NEW_BYTES = 256 << 20;

static const uint64_t MIXER = 0x9e3779b97f4a7c15;

typedef struct chunk {
    _Alignas(ROOM_GRAIN) struct chunk *next;
} chunk;

typedef struct record {
    ts_task task;
    struct record *next;
    ts_use uses[];
} record;

typedef struct recording {
    chunk *chunks;
    char *unused;
    size_t unused_bytes;
    record *first, *last;
    ts_piece *pieces;
    int64_t piece_count;
    const char *last_file;
    uint64_t digest; /* of what the ranks must have in common */
    uint64_t allocated_before;
    ts_tiling tiling;
} recording;

static recording now;
static ts_recording_state state;
static ts_piece *buckets[1 << BUCKET_BITS];

const ts_recording_state *ts_recording(void)
{
    return &state;
}

void *ts_recording_room(size_t bytes, ts_error *err)
{
    bytes = (size_t)ts_round_up((int64_t)bytes, ROOM_GRAIN);
    if (bytes > now.unused_bytes) {
        const size_t room = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
        chunk *c = ts_allocate(1, sizeof *c + room, "the list of tasks", err);
        if (!c) return NULL;
        c->next = now.chunks;
        now.chunks = c;
        now.unused = (char *)(c + 1);
        now.unused_bytes = room;
    }
    now.unused += bytes;
    now.unused_bytes -= bytes;
    return now.unused - bytes;
}

ts_status ts_recording_keep_origin(ts_origin *origin, ts_error *err)
{
    if (!now.last_file || strcmp(now.last_file, origin->file) != 0) {
        const size_t bytes = strlen(origin->file) + 1;
        char *copy = ts_recording_room(bytes, err);
        if (!copy) return TS_NO_MEMORY;
        now.last_file = memcpy(copy, origin->file, bytes);
    }
    origin->file = now.last_file;
    return TS_OK;
}

bool ts_view_as_block(const ts_array *view, ts_block *out)
{
    const int64_t count = ts_array_count(view);
    const int64_t rows = view->rank == 2 ? view->shape[0] : count;
    *out =
        (ts_block){NULL, rows, view->rank == 2 ? view->shape[1] : 1, rows ? rows : 1, view->dtype};
    if (ts_array_is_contiguous(view)) return true;
    if (view->rank == 1) *out = (ts_block){NULL, 1, count, view->strides[0], view->dtype};
    if (view->rank == 2) out->leading = view->strides[1];
    return view->rank <= 2 && (out->rows == 1 || view->strides[0] == 1) &&
           out->leading >= out->rows;
}

static ts_piece **bucket_of(const ts_array *view)
{
    uint64_t hash = ((uintptr_t)view->storage * MIXER + (uint64_t)view->offset) * MIXER;
    for (int axis = 0; axis < view->rank; axis++)
        hash =
            ((hash + (uint64_t)view->shape[axis]) * MIXER + (uint64_t)view->strides[axis]) * MIXER;
    return &buckets[(hash ^ hash >> 32) * MIXER >> (64 - BUCKET_BITS)];
}

static ts_piece *find_piece(const ts_task_operand *operand, ts_error *err)
{
    const ts_array *view = operand->view;
    ts_piece **bucket = bucket_of(view), *piece = *bucket;
    for (; piece; piece = piece->next_in_bucket)
        if (piece->view.offset == view->offset && piece->home == operand->home &&
            ts_compare_layouts(&piece->view, view) == 0)
            return piece;
    if (!(piece = ts_recording_room(sizeof *piece, err))) return NULL;
    *piece = (ts_piece){{.handle.kind = &ts_tile_kind, .weight = 1},
                        ts_array_share(view),
                        operand->home,
                        .next = now.pieces,
                        .next_in_bucket = *bucket};
    piece->travels = ts_view_as_block(view, &piece->tile.block);
    if (!now.tiling.device) now.tiling.device = ts_array_device(view);
    now.piece_count++;
    return *bucket = now.pieces = piece;
}

/* Every rank promises a spread matrix's entries, so that all run the tasks at the same point. */
static ts_status promise(ts_piece *piece, ts_access access, ts_error *err)
{
    if ((piece->access & access) == access) return TS_OK;
    ts_array here = piece->view;
    if (here.offset < 0) here.offset = here.shape[0] = 0;
    const ts_status status =
        ts_array_promise(&here, access | TS_READ, ts_recording_run, &piece->tile.block.data, err);
    if (!status) piece->access |= access | TS_READ;
    return status;
}

static int add_use(record *r, ts_piece *piece, ts_access access)
{
    int use = 0;
    while (use < r->task.use_count && ts_piece_of(&r->uses[use]) != piece) use++;
    if (use == r->task.use_count)
        r->uses[r->task.use_count++] = (ts_use){&piece->tile.handle, .home = piece->home};
    r->uses[use].access |= access;
    return use;
}

/* A task runs beside the first tile that it writes, or else reads. The arrays that it writes there
 * are then sent to the other ranks. */
static ts_status choose_home(ts_task *task, ts_error *err)
{
    ts_home of_read = TS_EVERY_RANK;
    bool results_travel = true;
    for (int i = task->use_count - 1; i >= 0; i--) {
        const ts_use *use = &task->uses[i];
        if (use->home) *(use->access & TS_WRITE ? &task->home : &of_read) = use->home;
        if (use->access & TS_WRITE) results_travel &= ts_piece_of(use)->travels;
    }
    if (task->home && !results_travel)
        return TS_FAIL(err, TS_INVALID,
                       "a task that writes a rank's tile sends the other arrays that it writes to "
                       "all ranks, so each must be a forward view with adjacent rows");
    if (!task->home && results_travel) task->home = of_read;
    return TS_OK;
}

static void append(record *r)
{
    if (!now.first) now.allocated_before = ts_array_bytes_allocated();
    *(now.first ? &now.last->next : &now.first) = r;
    now.last = r;
    state.recorded++;
    now.digest = now.digest * MIXER + 1;
    for (int i = 0; i < r->task.use_count; i++) {
        const ts_use *use = &r->uses[i];
        const int64_t facts = (ts_array_count(&ts_piece_of(use)->view) << 24) + 4LL * use->home;
        now.digest = now.digest * MIXER + (uint64_t)facts + use->access;
        now.tiling.spread |= use->home != TS_EVERY_RANK;
    }
}

ts_status ts_record(const ts_task_operand *operands, int count, int *use_of, ts_task **out,
                    ts_error *err)
{
    if (state.status) return *err = state.error, state.status;
    record *r = ts_recording_room(sizeof *r + (size_t)count * sizeof *r->uses, err);
    if (!r) return TS_NO_MEMORY;
    *r = (record){.task.uses = r->uses};
    ts_status status;
    for (int i = 0; i < count; i++) {
        ts_piece *piece = find_piece(&operands[i], err);
        if (!piece) return TS_NO_MEMORY;
        if ((status = promise(piece, operands[i].access, err))) return status;
        use_of[i] = add_use(r, piece, operands[i].access);
    }
    if ((status = choose_home(&r->task, err))) return status;
    append(r);
    *out = &r->task;
    return TS_OK;
}

bool ts_recording_is_full(void)
{
    return now.first && (state.recorded - state.finished >= MOST_TASKS ||
                         (ts_rank_count() == 1 &&
                          ts_array_bytes_allocated() - now.allocated_before > MOST_NEW_BYTES));
}

/* A device's copy of one view would not see a write to another that overlaps it. */
static void submit_record(ts_graph *graph, record *r, int64_t time)
{
    ts_submit_order(graph, &r->task, time);
    for (int i = 0; i < r->task.use_count; i++)
        if (ts_piece_overlaps(ts_piece_of(&r->uses[i]))) r->task.on_device = NULL;
    ts_submit(graph, r->task);
    for (int i = 0; r->task.home && i < r->task.use_count; i++) {
        const ts_use *use = &r->uses[i];
        ts_piece *piece = ts_piece_of(use);
        if (!(use->access & TS_WRITE) || use->home || ts_array_count(&piece->view) == 0) continue;
        ts_submit_broadcast(graph, (ts_use){use->handle, TS_READ, .home = r->task.home},
                            r->task.priority);
        piece->last_read = time; /* a write to an overlapping view must wait until it is sent */
    }
}

static void submit_all(ts_graph *graph, void *context)
{
    (void)context;
    ts_error err;
    ts_graph_fail(graph, ts_relate_pieces(now.pieces, now.piece_count, &err), &err);
    ts_graph_expect(graph, (double)(state.recorded - state.finished));
    int64_t time = 0;
    for (record *r = now.first; r && !ts_graph_failed(graph); r = r->next)
        submit_record(graph, r, ++time);
}

static void empty_recording(void)
{
    for (ts_piece *piece = now.pieces; piece; piece = piece->next) {
        *bucket_of(&piece->view) = NULL;
        ts_handle_forget(&piece->tile.handle);
        ts_array_redeem(&piece->view);
        ts_array_release(&piece->view);
    }
    for (chunk *c = now.chunks, *next; c; c = next) {
        next = c->next;
        free(c);
    }
    now = (recording){0};
    state.runs++;
}

ts_status ts_recording_run(ts_error *err)
{
    if (now.first) {
        if (now.tiling.spread) state.status = ts_meet("tasks", now.digest, &state.error);
        if (!state.status)
            state.status = ts_dense_work(&now.tiling, "tasks", submit_all, NULL, &state.error);
        if (!state.status) state.finished = state.recorded;
    }
    if (now.chunks) empty_recording();
    if (state.status) *err = state.error;
    return state.status;
}

void ts_recording_clear_failure(void)
{
    if (state.status) state.finished = state.recorded;
    state.status = TS_OK;
}

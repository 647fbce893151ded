#include "amr/phase.h"

#include <stdlib.h>

#include "amr/parcels.h"
#include "amr/routes.h"
#include "base/memory.h"
#include "base/threads.h"
#include "comm/comm.h"

/* Enough batches that the threads end together, and short ones, since messages move between them.
 */
enum { BATCHES_A_THREAD = 8, MOST_FUSED_NUMBERS = 1 << 17 };

typedef struct outbox {
    ts_handle handle;
    double *numbers;
    int64_t count, room;
} outbox;

/* The tasks that may run together read a token, and those that must follow them write it. */
struct ts_mesh_post {
    ts_handle phase, skeleton, arrivals;
    ts_pool phases;
    ts_parcels parcels;
    outbox outboxes[]; /* for each rank */
};

static ts_region outbox_region(const ts_handle *handle)
{
    const outbox *box = (const outbox *)handle;
    const int64_t bytes = box->count * (int64_t)sizeof *box->numbers;
    return (ts_region){box->numbers, bytes, 1, bytes};
}

static void relocate_outbox(ts_handle *handle, void *data, int64_t pitch)
{
    (void)pitch;
    ((outbox *)handle)->numbers = data;
}

static const ts_handle_kind OUTBOX = {
    .description_bytes = sizeof(outbox), .region = outbox_region, .relocate = relocate_outbox};

ts_status ts_mesh_post_new(ts_mesh_post **out, ts_error *err)
{
    *out = ts_allocate_zeroed(1, sizeof **out + (size_t)ts_rank_count() * sizeof(outbox),
                              "the mesh", err);
    if (!*out) return TS_NO_MEMORY;
    ts_pool_init(&(*out)->phases);
    for (int rank = 0; rank < ts_rank_count(); rank++) (*out)->outboxes[rank].handle.kind = &OUTBOX;
    return TS_OK;
}

void ts_mesh_post_free(ts_mesh_post *post)
{
    if (!post) return;
    for (int rank = 0; rank < ts_rank_count(); rank++) free(post->outboxes[rank].numbers);
    ts_parcels_release(&post->parcels);
    ts_pool_destroy(&post->phases);
    free(post);
}

ts_status ts_run_batch(const ts_task *task, ts_worker *worker, ts_error *err)
{
    ts_phase phase = *(const ts_phase *)task->context;
    const ts_mesh *mesh = phase.mesh;
    const size_t bytes = (size_t)(TS_ROOM_PATCHES * ts_mesh_padded_size(mesh)) * sizeof(double);
    double *room = ts_scratch(worker, bytes + mesh->physics->scratch_bytes, err);
    ts_status status = room ? TS_OK : TS_NO_MEMORY;
    for (int64_t i = task->row; !status && i < task->column; i++) {
        phase.next = i + 1 < task->column ? ts_phase_patch(&phase, i + 1) : NULL;
        status = phase.action(&phase, ts_phase_patch(&phase, i), room, err);
    }
    return status;
}

static ts_use token(ts_handle *handle, ts_access access)
{
    return (ts_use){handle, .access = access};
}

/* Batches shrink toward the end of the work. */
static int64_t end_of_batch(const ts_phase *phase, int64_t first, int64_t end)
{
    const ts_mesh *mesh = phase->mesh;
    if (mesh->setup.unfused || mesh->physics->has_side_effects) return first + 1;
    const int64_t most = MOST_FUSED_NUMBERS / ts_mesh_padded_size(mesh);
    const int64_t even =
        (phase->work.count - first) / (BATCHES_A_THREAD * (int64_t)ts_thread_count() / 2);
    const ts_patch *patches = mesh->levels[phase->level].patches;
    const int32_t *list = phase->work.patches;
    int64_t last = first + 1;
    while (last < end && last - first < most && last - first < even &&
           patches[list[last]].scheme == patches[list[first]].scheme)
        last++;
    return last;
}

static void submit_batches(ts_graph *graph, const ts_phase *phase, int64_t first, int64_t end,
                           int priority)
{
    ts_mesh_post *post = phase->mesh->post;
    const ts_use uses[] = {token(&post->phase, TS_READ), token(&post->skeleton, TS_READ),
                           token(&post->arrivals, TS_READ)};
    const int use_count = priority == TS_SKELETON && ts_rank_count() > 1 ? 3 : 1;
    for (int64_t last; first < end; first = last) {
        last = end_of_batch(phase, first, end);
        ts_submit(graph, (ts_task){ts_run_batch, priority, phase, first, last, use_count, uses,
                                   .kind = phase->kind});
    }
}

/* In these two, the task's row is the peer's first consignment, and its column the slot. */
static ts_status pack(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker;
    outbox *box = ts_task_data(task, 0);
    const int64_t count = ts_routes_size(task->context, task->row);
    if (count > box->room) {
        free(box->numbers);
        box->numbers = ts_allocate(2 * count, sizeof *box->numbers, "the mesh's messages", err);
        box->room = box->numbers ? 2 * count : 0;
    }
    if (!box->numbers) return TS_NO_MEMORY;
    box->count = count;
    ts_routes_pack(task->context, task->row, (int)task->column, box->numbers);
    return TS_OK;
}

static ts_status unpack(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    ts_routes_unpack(task->context, task->row, (int)task->column,
                     ((outbox *)ts_task_data(task, 0))->numbers);
    return TS_OK;
}

static void submit_unpack(ts_graph *graph, const ts_routes *routes, int64_t first, int slot,
                          int from, int to)
{
    ts_mesh_post *post = routes->mesh->post;
    ts_submit(graph, (ts_task){unpack, TS_MESSAGES, routes, first, slot,
                               TS_USES({&post->outboxes[to].handle, TS_READ, .home = from + 1},
                                       token(&post->arrivals, TS_WRITE)),
                               .kind = "unpack", .home = to + 1});
}

static void submit_sends(ts_graph *graph, const ts_routes *routes, int slot)
{
    ts_mesh_post *post = routes->mesh->post;
    for (int64_t i = 0; i < routes->out.count; i = ts_end_of_peer(&routes->out, i)) {
        const int peer = routes->out.items[i].peer;
        ts_submit(graph,
                  (ts_task){pack, TS_MESSAGES, routes, i, slot,
                            TS_USES({&post->outboxes[peer].handle, TS_WRITE, .home = ts_rank() + 1},
                                    token(&post->skeleton, TS_WRITE), token(&post->phase, TS_READ),
                                    token(&post->arrivals, TS_READ)),
                            .kind = "pack"});
        submit_unpack(graph, routes, i, slot, ts_rank(), peer);
    }
}

static void submit_receives(ts_graph *graph, const ts_routes *routes, int slot)
{
    for (int64_t i = 0; i < routes->in.count; i = ts_end_of_peer(&routes->in, i))
        submit_unpack(graph, routes, i, slot, routes->in.items[i].peer, ts_rank());
}

static ts_status close_phase(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    ts_phase *phase = (ts_phase *)task->context;
    ts_pool_give(&phase->mesh->post->phases, phase);
    return TS_OK;
}

static void submit_enclaves(ts_graph *graph, const ts_phase *phase, int64_t first)
{
    ts_mesh_post *post = phase->mesh->post;
    if (phase->step_of && phase->mesh->physics->on_device && !phase->mesh->caution)
        ts_submit_parcels(graph, &post->parcels, phase, first, &post->phase);
    else
        submit_batches(graph, phase, first, phase->work.count, TS_ENCLAVES);
}

void ts_submit_phase(ts_graph *graph, ts_phase described)
{
    ts_mesh_post *post = described.mesh->post;
    ts_error err;
    ts_phase *phase = ts_pool_take(&post->phases, sizeof *phase, &err);
    if (!phase) {
        ts_graph_fail(graph, TS_NO_MEMORY, &err);
        return;
    }
    *phase = described;
    const int64_t skeleton =
        described.mesh->setup.unordered ? described.work.count : described.work.skeleton;
    submit_batches(graph, phase, 0, skeleton, TS_SKELETON);
    for (int i = 0; i < 2 && described.routes[i]; i++)
        submit_sends(graph, described.routes[i], described.written);
    for (int i = 0; i < 2 && described.routes[i]; i++)
        submit_receives(graph, described.routes[i], described.written);
    submit_enclaves(graph, phase, skeleton);
    ts_submit(graph, (ts_task){close_phase, TS_MESSAGES, phase,
                               TS_USES(token(&post->phase, TS_WRITE)), .kind = "end of phase"});
}

#include "sparse/ghosts.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "comm/comm.h"
#include "sparse/sliced.h"

typedef struct request {
    int32_t from, to, position; /* pieces, and a place in the first */
} request;

/* Elements that go from one piece to another. Two ranks list theirs in the same order: by the piece
 * that receives, and then by the one that sends. */
typedef struct transfer {
    int from, to;
    int64_t at, count; /* in the outbox, or among the ghosts */
    ts_message message;
} transfer;

static ts_status note(ts_list *transfers, request r, int64_t at, ts_error *err)
{
    const ts_status status = ts_list_reserve(transfers, 1, err);
    if (status) return status;
    transfer *next = (transfer *)transfers->items + transfers->count;
    if (transfers->count && next[-1].from == r.from && next[-1].to == r.to)
        next[-1].count++;
    else
        *(transfer *)ts_list_extend(transfers, 1) = (transfer){r.from, r.to, at, .count = 1};
    return TS_OK;
}

/* Goes through the ranks in turn, as a trade wants. */
static ts_status list_requests(ts_ghosts *g, const int64_t *cuts, const ts_list wanted[],
                               ts_list *requests, int64_t *counts, ts_error *err)
{
    const int local = g->home.local, first = ts_first_piece(&g->home);
    int64_t next[TS_MOST_DEVICES] = {0};
    ts_status status = TS_OK;
    for (int rank = 0; rank < g->home.ranks; rank++) {
        for (int i = 0; i < local; i++) {
            const int32_t *positions = wanted[i].items;
            for (int from = rank * local; from < (rank + 1) * local; from++) {
                for (; next[i] < wanted[i].count && positions[next[i]] < cuts[from + 1];
                     next[i]++) {
                    const request r = {from, first + i, (int32_t)(positions[next[i]] - cuts[from])};
                    if ((status = ts_list_reserve(requests, 1, err)) ||
                        (status = note(&g->received, r, next[i], err)))
                        return status;
                    *(request *)ts_list_extend(requests, 1) = r;
                    counts[rank]++;
                }
            }
        }
    }
    return TS_OK;
}

/* Gives it both of its sides now, so that an exchange has nothing left to allocate. */
static ts_status new_array(ts_device *device, ts_dtype dtype, int64_t count, ts_array *out,
                           ts_error *err)
{
    if (count == 0) return TS_OK;
    const ts_status status = ts_array_new_on(device, dtype, 1, &count, out, err);
    return status ? status : ts_array_fetch(out, err);
}

static ts_status answer(ts_ghosts *g, const ts_list *requests, const ts_list wanted[],
                        ts_dtype dtype, ts_error *err)
{
    const request *all = requests->items;
    const int first = ts_first_piece(&g->home);
    int64_t counts[TS_MOST_DEVICES] = {0};
    ts_status status = TS_OK;
    for (int64_t k = 0; !status && k < requests->count; k++)
        status = note(&g->sent, all[k], counts[all[k].from - first]++, err);
    for (int i = 0; !status && i < g->home.local; i++) {
        ts_device *device = g->home.devices[i];
        if ((status = new_array(device, TS_I32, counts[i], &g->which[i], err)) ||
            (status = new_array(device, dtype, counts[i], &g->outbox[i], err)) ||
            (status = new_array(device, dtype, wanted[i].count, &g->values[i], err)) || !counts[i])
            continue;
        int32_t *which = ts_array_acquire(&g->which[i], TS_WRITE);
        for (int64_t k = 0; k < requests->count; k++)
            if (all[k].from == first + i) *which++ = all[k].position;
    }
    return status;
}

ts_status ts_ghosts_plan(ts_status status, const ts_split_home *home, const int64_t *cuts,
                         const ts_list wanted[], ts_dtype dtype, ts_ghosts *out, ts_error *err)
{
    *out = (ts_ghosts){*home, .sent.size = sizeof(transfer), .received.size = sizeof(transfer)};
    ts_list mine = {.size = sizeof(request)}, theirs;
    int64_t *counts =
        status ? NULL : ts_allocate_zeroed(home->ranks, sizeof *counts, "the messages", err);
    if (!status)
        status = counts ? list_requests(out, cuts, wanted, &mine, counts, err) : TS_NO_MEMORY;
    status = ts_list_trade(status, home->ranks, &mine, counts, &theirs, err);
    if (!status) status = answer(out, &theirs, wanted, dtype, err);
    free(counts);
    free(mine.items);
    free(theirs.items);
    return status;
}

void ts_ghosts_release(ts_ghosts *g)
{
    for (int i = 0; i < g->home.local; i++) {
        ts_array_release(&g->which[i]);
        ts_array_release(&g->outbox[i]);
        ts_array_release(&g->values[i]);
    }
    free(g->sent.items);
    free(g->received.items);
    *g = (ts_ghosts){0};
}

ts_status ts_ghosts_start(ts_status status, ts_ghosts *g, const ts_array x[], ts_error *err)
{
    const int local = g->home.local, rank = ts_first_piece(&g->home) / local;
    char *outbox[TS_MOST_DEVICES], *values[TS_MOST_DEVICES];
    int64_t size = 0;
    for (int i = 0; !status && i < local; i++)
        if (g->which[i].storage) status = ts_pick(&g->which[i], &x[i], &g->outbox[i], err);
    for (int i = 0; i < local; i++) {
        outbox[i] = g->outbox[i].storage ? ts_array_acquire(&g->outbox[i], TS_READ) : NULL;
        values[i] = g->values[i].storage ? ts_array_acquire(&g->values[i], TS_WRITE) : NULL;
        if (outbox[i] || values[i])
            size = (int64_t)ts_dtype_size(outbox[i] ? g->outbox[i].dtype : g->values[i].dtype);
    }
    transfer *received = g->received.items, *sent = g->sent.items;
    for (transfer *t = received; t < received + g->received.count; t++)
        if (t->from / local != rank)
            t->message = ts_receive(t->from / local, TS_HALOS, values[t->to % local] + t->at * size,
                                    t->count * size);
    for (transfer *t = sent; t < sent + g->sent.count; t++) {
        const char *from = outbox[t->from % local] + t->at * size;
        if (t->to / local != rank) {
            t->message = ts_send(t->to / local, TS_HALOS, from, t->count * size);
            continue;
        }
        while (received->from != t->from || received->to != t->to) received++;
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a transfer has both ends */
        memcpy(values[t->to % local] + received->at * size, from, (size_t)(t->count * size));
    }
    return status ? status : ts_array_late_failure(err);
}

void ts_ghosts_wait(ts_ghosts *g)
{
    transfer *received = g->received.items, *sent = g->sent.items;
    for (int64_t k = 0; g->home.ranks > 1 && k < g->received.count; k++)
        ts_message_wait(&received[k].message);
    for (int64_t k = 0; g->home.ranks > 1 && k < g->sent.count; k++)
        ts_message_wait(&sent[k].message);
}

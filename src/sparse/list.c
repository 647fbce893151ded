#include "sparse/list.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "comm/comm.h"

ts_status ts_list_reserve(ts_list *list, int64_t more, ts_error *err)
{
    if (list->items && list->count + more <= list->room) return TS_OK;
    const int64_t room = list->count + more + list->room / 2 + 16;
    const double added = (double)(room - list->room) * (double)list->size;
    if (added > 1 << 24 && ts_memory_require(added, "the sparse matrix", err)) return TS_NO_MEMORY;
    void *items = list->items ? realloc(list->items, (size_t)room * list->size)
                              : ts_allocate(room, list->size, "the sparse matrix", err);
    if (!items) return TS_FAIL(err, TS_NO_MEMORY, "there is no memory left for the sparse matrix");
    list->items = items, list->room = room;
    return TS_OK;
}

typedef struct peer {
    int64_t sent, received; /* items */
    ts_message messages[2];
} peer;

static void wait_for(int ranks, peer *peers)
{
    for (int i = 0; ranks > 1 && i < 2 * ranks; i++) ts_message_wait(&peers[i / 2].messages[i % 2]);
}

static int64_t trade_counts(int ranks, peer *peers, const int64_t *counts)
{
    int64_t total = 0;
    for (int r = 0; r < ranks; r++) {
        peer *p = &peers[r];
        p->sent = p->received = counts[r];
        if (ranks == 1 || r == ts_rank()) continue;
        p->messages[0] = ts_receive(r, TS_HALOS, &p->received, sizeof p->received);
        p->messages[1] = ts_send(r, TS_HALOS, &p->sent, sizeof p->sent);
    }
    wait_for(ranks, peers);
    for (int r = 0; r < ranks; r++) total += peers[r].received;
    return total;
}

static void trade_items(int ranks, peer *peers, const char *from, ts_list *out)
{
    const int64_t size = (int64_t)out->size;
    for (int r = 0; r < ranks; from += peers[r++].sent * size) {
        peer *p = &peers[r];
        void *to = ts_list_extend(out, p->received);
        if (ranks == 1 || r == ts_rank()) {
            if (p->sent) memcpy(to, from, (size_t)(p->sent * size));
            continue;
        }
        if (p->received) p->messages[0] = ts_receive(r, TS_HALOS, to, p->received * size);
        if (p->sent) p->messages[1] = ts_send(r, TS_HALOS, from, p->sent * size);
    }
    wait_for(ranks, peers);
}

ts_status ts_list_trade(ts_status status, int ranks, const ts_list *list, const int64_t *counts,
                        ts_list *out, ts_error *err)
{
    *out = (ts_list){.size = list->size};
    peer *peers = status ? NULL : ts_allocate_zeroed(ranks, sizeof *peers, "the messages", err);
    if (!status && !peers) status = TS_NO_MEMORY;
    if (!(status = ts_agree_among(ranks, status, err))) {
        status = ts_list_reserve(out, trade_counts(ranks, peers, counts), err);
        status = ts_agree_among(ranks, status, err);
    }
    if (!status) trade_items(ranks, peers, list->items, out);
    free(peers);
    return status;
}

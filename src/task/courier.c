#include "task/courier.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "comm/comm.h"

enum { MOST_SENDS = 256, SIZES_AN_OCTAVE = 8 };

/* Of the free memory. Past it, only an idle rank takes in more data. */
static const double SHARE_FOR_REPLICAS = 1.0 / 16;

typedef enum purpose { COPY, RETURN, FAILURE } purpose;

/* Followed by the description, and then the readers: the receiver's own come first. */
typedef struct header {
    _Alignas(16) purpose purpose;
    int origin;
    ts_shipment *loan;
    int64_t width, runs, description_bytes, reader_count;
} header;

/* Data without gaps, which messages and a replica share. */
typedef struct ts_payload {
    void *bytes;
    int64_t size, references;
    ts_shipment *source; /* while the bytes are its handle's own */
    bool pooled;
    ts_device_loan from_device;
} ts_payload;

typedef struct transfer {
    struct transfer *next;
    header *header;
    ts_payload *payload;
    ts_message header_message, data_message;
} transfer;

struct ts_courier {
    ts_remote *remote;
    ts_pool *pool;
    transfer *sends, *receives;
    int64_t send_count, pooled_bytes, budget;
    int64_t *headers_to, headers_taken;
};

ts_status ts_courier_new(ts_remote *remote, ts_courier **out, ts_error *err)
{
    static int64_t budget;
    if (!budget) budget = (int64_t)(SHARE_FOR_REPLICAS * ts_memory_available());
    const size_t bytes = sizeof **out + (size_t)ts_rank_count() * sizeof(int64_t);
    if (!(*out = ts_allocate_zeroed(1, bytes, "a task graph", err))) return TS_NO_MEMORY;
    **out = (ts_courier){remote, &remote->graph->pool, .budget = budget,
                         .headers_to = (int64_t *)(*out + 1)};
    return TS_OK;
}

void ts_courier_free(ts_courier *courier)
{
    free(courier);
}

bool ts_courier_has_room(const ts_courier *courier)
{
    return courier->send_count < MOST_SENDS || courier->remote->abandoned;
}

/* Sizes are rounded so that the pool reuses them. A message cannot be refused once it is sent. */
static void *take(ts_courier *courier, int64_t bytes)
{
    int64_t grain = 1;
    while (2 * grain * SIZES_AN_OCTAVE <= bytes) grain *= 2;
    ts_error err;
    void *room = ts_pool_take(courier->pool, (size_t)((bytes + grain - 1) / grain * grain), &err);
    if (!room) ts_end_job(err.message);
    return room;
}

static ts_payload *new_payload(ts_courier *courier, int64_t size, void *borrowed)
{
    ts_payload *payload = take(courier, sizeof *payload);
    *payload =
        (ts_payload){borrowed ? borrowed : take(courier, size), size, 1, .pooled = !borrowed};
    if (payload->pooled) courier->pooled_bytes += size;
    return payload;
}

static void release_payload(ts_courier *courier, ts_payload *payload)
{
    if (--payload->references > 0) return;
    ts_device_loan_end(payload->from_device);
    if (payload->source) ts_remote_finish(courier->remote, payload->source);
    if (payload->pooled) {
        courier->pooled_bytes -= payload->size;
        ts_pool_give(courier->pool, payload->bytes);
    }
    ts_pool_give(courier->pool, payload);
}

static ts_reader *readers_of(header *h)
{
    return (ts_reader *)((char *)(h + 1) + h->description_bytes);
}

static int64_t size_of(const header *h)
{
    return (int64_t)sizeof *h + h->description_bytes + h->reader_count * (int64_t)sizeof(ts_reader);
}

/* What is sent to a set of readers. */
typedef struct contents {
    header header;
    const void *description;
    ts_payload *payload;
} contents;

static void post(ts_courier *courier, int to, contents c, const ts_reader *readers, int64_t count)
{
    c.header.reader_count = count;
    transfer *t = take(courier, sizeof *t);
    *t = (transfer){courier->sends, take(courier, size_of(&c.header)), .payload = c.payload};
    *t->header = c.header;
    if (c.description) memcpy(t->header + 1, c.description, (size_t)c.header.description_bytes);
    if (count) memcpy(readers_of(t->header), readers, (size_t)count * sizeof *readers);
    t->header_message = ts_send(to, TS_TASK_HEADERS, t->header, size_of(t->header));
    t->data_message = ts_send(to, TS_TASK_DATA, c.payload->bytes, c.header.width * c.header.runs);
    c.payload->references++;
    courier->sends = t;
    courier->send_count++;
    courier->headers_to[to]++;
}

static int64_t end_of_rank(const ts_reader *readers, int64_t first, int64_t count)
{
    int64_t end = first;
    while (end < count && readers[end].rank == readers[first].rank) end++;
    return end;
}

/* Hands the later half of the ranks to the first of them, again and again. */
static void spread(ts_courier *courier, contents c, const ts_reader *readers, int64_t count)
{
    while (count > 0) {
        int64_t ranks = 0, half = 0;
        for (int64_t at = 0; at < count; at = end_of_rank(readers, at, count)) ranks++;
        for (int64_t i = 0; i < ranks / 2; i++) half = end_of_rank(readers, half, count);
        post(courier, readers[half].rank, c, readers + half, count - half);
        count = half;
    }
}

/* Counting from the sender gives each sender another tree. */
static int compare_readers(const void *first, const void *second)
{
    const ts_reader *a = first, *b = second;
    if (a->f32_suffices != b->f32_suffices) return a->f32_suffices - b->f32_suffices;
    const int a_wraps = a->rank < ts_rank(), b_wraps = b->rank < ts_rank();
    return a_wraps != b_wraps ? a_wraps - b_wraps : a->rank - b->rank;
}

/* Groups the readers by rank, with the ranks that need every digit first; returns those readers'
 * count. */
static int64_t sort_readers(ts_reader *readers, int64_t count)
{
    qsort(readers, (size_t)count, sizeof *readers, compare_readers);
    int64_t exacting = 0;
    while (exacting < count && !readers[exacting].f32_suffices) exacting++;
    if (exacting == 0 || exacting == count) return exacting;
    for (int64_t i = exacting; i < count; i++) {
        const ts_reader key = {.rank = readers[i].rank};
        if (bsearch(&key, readers, (size_t)exacting, sizeof key, compare_readers))
            readers[i].f32_suffices = false;
    }
    qsort(readers, (size_t)count, sizeof *readers, compare_readers);
    while (exacting < count && !readers[exacting].f32_suffices) exacting++;
    return exacting;
}

static contents describe(const ts_handle *handle, purpose why, ts_shipment *loan)
{
    const ts_region region = handle->kind->region(handle);
    return (contents){{why, ts_rank(), loan, region.width, region.runs,
                       (int64_t)handle->kind->description_bytes, 0},
                      handle,
                      NULL};
}

static bool send_narrowed(ts_courier *courier, const ts_handle *handle, const ts_reader *readers,
                          int64_t count)
{
    if (count == 0 || !handle->kind->narrow) return false;
    const ts_region region = handle->kind->region(handle);
    ts_handle *copy = take(courier, (int64_t)handle->kind->description_bytes);
    copy->kind = handle->kind;
    memcpy(copy + 1, handle + 1, handle->kind->description_bytes - sizeof *handle);
    ts_payload *payload = new_payload(courier, region.width * region.runs / 2, NULL);
    const bool narrowed = handle->kind->narrow(copy, payload->bytes);
    if (narrowed) {
        contents c = describe(copy, COPY, NULL);
        c.payload = payload;
        spread(courier, c, readers, count);
    }
    release_payload(courier, payload);
    ts_pool_give(courier->pool, copy);
    return narrowed;
}

void ts_courier_send(ts_courier *courier, ts_shipment *shipment)
{
    const ts_use *use = shipment->job->task.uses;
    const bool lends = use->access & TS_WRITE;
    const int64_t exacting = lends ? 1 : sort_readers(shipment->readers, shipment->count);
    void *const on_device = shipment->from_device.address;
    const bool narrowed =
        !on_device && send_narrowed(courier, use->handle, shipment->readers + exacting,
                                    shipment->count - exacting);
    ts_region region = use->handle->kind->region(use->handle);
    if (on_device) region = (ts_region){on_device, region.width, region.runs, region.width};
    const bool in_place = !lends && (region.runs <= 1 || region.pitch == region.width);
    contents c = describe(use->handle, COPY, lends ? shipment : NULL);
    ts_payload *payload = c.payload =
        new_payload(courier, region.width * region.runs, in_place ? region.data : NULL);
    payload->from_device = shipment->from_device;
    if (payload->pooled)
        ts_region_copy((ts_region){payload->bytes, region.width, region.runs, region.width},
                       region);
    spread(courier, c, shipment->readers, narrowed ? exacting : shipment->count);
    if (!payload->pooled)
        payload->source = shipment;
    else if (!lends)
        ts_remote_finish(courier->remote, shipment);
    release_payload(courier, payload);
}

void ts_courier_retire(ts_courier *courier, ts_replica *replica)
{
    if (replica->loan && !courier->remote->graph->status) {
        contents c = describe(ts_replica_handle(replica), RETURN, replica->loan);
        c.payload = replica->payload;
        post(courier, replica->origin, c, NULL, 0);
    }
    release_payload(courier, replica->payload);
    ts_pool_give(courier->pool, replica);
}

static void take_back(ts_courier *courier, header *h, const ts_payload *payload)
{
    ts_handle *handle = h->loan->job->task.uses->handle;
    ts_handle *returned = (ts_handle *)(h + 1);
    handle->kind->relocate(returned, payload->bytes, h->width);
    ts_handle_assign(handle, returned);
    ts_remote_finish(courier->remote, h->loan);
}

static void take_copy(ts_courier *courier, header *h, ts_payload *payload)
{
    const ts_reader *readers = readers_of(h);
    const int64_t own = end_of_rank(readers, 0, h->reader_count);
    spread(courier, (contents){*h, h + 1, payload}, readers + own, h->reader_count - own);
    ts_replica *replica = take(courier, (int64_t)sizeof *replica + h->description_bytes);
    *replica = (ts_replica){NULL, payload, payload->bytes, h->width, h->origin, h->loan};
    payload->references++;
    memcpy(replica + 1, h + 1, (size_t)h->description_bytes);
    ts_remote_deliver(courier->remote, replica, readers, (int)own);
}

static void open_message(ts_courier *courier, const transfer *t)
{
    ts_remote *remote = courier->remote;
    if (remote->abandoned) return;
    if (t->header->purpose == COPY) {
        take_copy(courier, t->header, t->payload);
    } else if (t->header->purpose == RETURN) {
        take_back(courier, t->header, t->payload);
    } else {
        ts_status none = TS_OK;
        remote->failed_elsewhere |=
            atomic_compare_exchange_strong(&remote->graph->status, &none, TS_INTERRUPTED);
    }
}

static void begin_receiving(ts_courier *courier, int from, int64_t header_bytes)
{
    transfer *t = take(courier, sizeof *t);
    *t = (transfer){courier->receives, .header = take(courier, header_bytes)};
    t->header_message = ts_receive(from, TS_TASK_HEADERS, t->header, header_bytes);
    ts_message_wait(&t->header_message);
    t->payload = new_payload(courier, t->header->width * t->header->runs, NULL);
    t->data_message = ts_receive(from, TS_TASK_DATA, t->payload->bytes, t->payload->size);
    courier->receives = t;
    courier->headers_taken++;
}

static void advance(ts_courier *courier, transfer **link, bool incoming)
{
    for (transfer *t; (t = *link);) {
        if (!ts_message_done(&t->data_message) || !ts_message_done(&t->header_message)) {
            link = &t->next;
            continue;
        }
        *link = t->next;
        if (incoming)
            open_message(courier, t);
        else
            courier->send_count--;
        release_payload(courier, t->payload);
        ts_pool_give(courier->pool, t->header);
        ts_pool_give(courier->pool, t);
    }
}

void ts_courier_poll(ts_courier *courier, bool idle)
{
    int from;
    int64_t size;
    while ((courier->pooled_bytes < courier->budget || (idle && !courier->receives)) &&
           ts_probe(TS_TASK_HEADERS, &from, &size))
        begin_receiving(courier, from, size);
    advance(courier, &courier->receives, true);
    advance(courier, &courier->sends, false);
}

void ts_courier_abandon(ts_courier *courier)
{
    for (const transfer *t = courier->sends; t; t = t->next) {
        if (t->payload->source) ts_remote_finish(courier->remote, t->payload->source);
        t->payload->source = NULL;
    }
    if (courier->remote->failed_elsewhere) return;
    const contents notice = {{.purpose = FAILURE}, .payload = new_payload(courier, 0, NULL)};
    for (int rank = 0; rank < ts_rank_count(); rank++)
        if (rank != ts_rank()) post(courier, rank, notice, NULL, 0);
    release_payload(courier, notice.payload);
}

void ts_courier_drain(ts_courier *courier, bool failed)
{
    if (failed) ts_allreduce(courier->headers_to, ts_rank_count(), TS_I64, TS_BY_SUM);
    while (courier->sends ||
           (failed &&
            (courier->receives || courier->headers_taken < courier->headers_to[ts_rank()]))) {
        if (failed)
            ts_courier_poll(courier, true);
        else
            advance(courier, &courier->sends, false);
        ts_comm_idle();
    }
}

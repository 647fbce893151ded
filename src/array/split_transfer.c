/* What moves a split array's values between its pieces. Two ranks list their transfers in the
 * same order, which is how their messages match. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "array/expression.h"
#include "array/split_store.h"
#include "array/strips.h"
#include "base/integers.h"

static int64_t exchanges;

int64_t ts_exchange_count(void)
{
    return exchanges;
}

static int64_t bytes_of(const ts_array *a)
{
    return ts_array_count(a) * (int64_t)ts_dtype_size(a->dtype);
}

static ts_status add_message(ts_traffic *traffic, int peer, bool sends, const ts_array *place,
                             ts_error *err)
{
    if (traffic->count == traffic->room) {
        const int64_t room = 2 * traffic->room + 8;
        ts_transfer *more = realloc(traffic->transfers, (size_t)room * sizeof *more);
        if (!more) return TS_FAIL(err, TS_NO_MEMORY, "there is no memory to list the messages");
        traffic->transfers = more, traffic->room = room;
    }
    ts_transfer *t = &traffic->transfers[traffic->count++];
    *t = (ts_transfer){peer, sends, .place = ts_array_share(place)};
    if (!ts_array_device(place) && ts_array_is_contiguous(place))
        return ts_array_prepare(place, sends ? TS_READ : TS_WRITE, err);
    const ts_status status =
        ts_array_new_on(NULL, place->dtype, place->rank, place->shape, &t->staged, err);
    return status || !sends ? status : ts_array_initialize(&t->staged, place, err);
}

/* An array that another rank has is NULL. */
static ts_status add_copy(ts_traffic *traffic, const ts_array *to, int to_rank,
                          const ts_array *from, int from_rank, ts_error *err)
{
    if ((!to && !from) || ts_array_count(to ? to : from) == 0) return TS_OK;
    if (to && from) return ts_array_initialize(to, from, err);
    return add_message(traffic, to ? from_rank : to_rank, !to, to ? to : from, err);
}

void ts_traffic_start(ts_traffic *traffic)
{
    traffic->started = true;
    for (int sends = 0; sends < 2; sends++) {
        for (ts_transfer *t = traffic->transfers; t < traffic->transfers + traffic->count; t++) {
            if (t->sends != sends) continue;
            const ts_array *a = t->staged.storage ? &t->staged : &t->place;
            void *bytes = ts_array_acquire(a, sends ? TS_READ : TS_WRITE);
            t->message = sends ? ts_send(t->peer, TS_HALOS, bytes, bytes_of(a))
                               : ts_receive(t->peer, TS_HALOS, bytes, bytes_of(a));
        }
    }
}

ts_status ts_traffic_end(ts_traffic *traffic, ts_status status, ts_error *err)
{
    for (int64_t k = 0; k < traffic->count; k++) {
        ts_transfer *t = &traffic->transfers[k];
        if (traffic->started) ts_message_wait(&t->message);
        if (traffic->started && !status && !t->sends && t->staged.storage)
            status = ts_array_initialize(&t->place, &t->staged, err);
        ts_array_release(&t->place);
        ts_array_release(&t->staged);
    }
    free(traffic->transfers);
    *traffic = (ts_traffic){0};
    return status;
}

uint64_t ts_split_digest(const ts_split *a, uint64_t seed)
{
    uint64_t digest = seed + (a->store->form.home.ranks > 1 ? a->store->birth : 0);
    for (int axis = 0; axis < a->store->form.rank; axis++) {
        const ts_selection *s = &a->axes[axis];
        const int64_t facts[] = {
            s->first,      s->step, s->count, a->store->form.shape[axis], a->store->form.halo[axis],
            a->whole.dtype};
        digest = XXH3_64bits_withSeed(facts, sizeof facts, digest);
    }
    return digest;
}

uint64_t ts_operand_digest(const ts_array *a, uint64_t seed)
{
    enum { MOST_COMPARED = 4096 };
    const int64_t count = ts_array_count(a);
    if (count == 0 || count > MOST_COMPARED || !ts_array_is_contiguous(a) ||
        ts_array_fetch(a, &(ts_error){0}))
        return seed + (uint64_t)count;
    return XXH3_64bits_withSeed(ts_array_acquire(a, TS_READ),
                                (size_t)count * ts_dtype_size(a->dtype), seed);
}

ts_status ts_split_meet(const ts_split *a, const char *operation, uint64_t digest, ts_error *err)
{
    if (a->store->form.home.ranks == 1) return TS_OK;
    return ts_meet(operation, ts_split_digest(a, digest), err);
}

ts_status ts_split_agree(const ts_split *a, ts_status status, ts_error *err)
{
    return a->store->form.home.ranks > 1 ? ts_agree(status, err) : status;
}

/* Runs traffic that every rank has tried to list. */
static ts_status run(const ts_split *a, ts_traffic *traffic, ts_status status, ts_error *err)
{
    if ((status = ts_split_agree(a, status, err))) return ts_traffic_end(traffic, status, err);
    ts_traffic_start(traffic);
    return ts_split_agree(a, ts_traffic_end(traffic, status, err), err);
}

/* Fills the periodic halos of one axis, in laps if they are wider than the array. */
static ts_status wrap_axis(const ts_array *slab, int axis, int64_t halo, ts_error *err)
{
    const int64_t n = slab->shape[axis] - 2 * halo;
    ts_status status = TS_OK;
    for (int64_t done = 0; !status && done < halo; done += n) {
        const int64_t width = ts_min(n, halo - done);
        const int64_t to[] = {halo - done - width, halo + n + done};
        const int64_t from[] = {halo + n - width, halo};
        for (int side = 0; !status && side < 2; side++) {
            ts_array target = *slab, source = *slab;
            ts_array_slice(&target, axis, to[side], width, 1);
            ts_array_slice(&source, axis, from[side], width, 1);
            status = ts_array_initialize(&target, &source, err);
        }
    }
    return status;
}

enum { ROWS_AT_ONCE = 1024 };

typedef struct row_job {
    char *bytes;
    int64_t rows, row_bytes, halo_bytes;
} row_job;

static ts_status wrap_some_rows(const void *context, int64_t batch, ts_error *err)
{
    (void)err;
    const row_job *job = context;
    const size_t width = (size_t)job->halo_bytes;
    for (int64_t i = batch * ROWS_AT_ONCE; i < ts_min((batch + 1) * ROWS_AT_ONCE, job->rows); i++) {
        char *row = job->bytes + i * job->row_bytes, *end = row + job->row_bytes - width;
        memcpy(row, end - width, width);
        memcpy(end, row + width, width);
    }
    return TS_OK;
}

/* The first axis's halos take a cache line for each row, so the host fills both in one pass. */
static ts_status wrap_rows(const ts_array *slab, int64_t halo, ts_error *err)
{
    if (ts_array_device(slab) || slab->shape[0] < 3 * halo) return wrap_axis(slab, 0, halo, err);
    const int64_t size = (int64_t)ts_dtype_size(slab->dtype),
                  rows = ts_array_count(slab) / slab->shape[0];
    const row_job job = {ts_array_acquire(slab, TS_READ_WRITE), rows, slab->shape[0] * size,
                         halo * size};
    return ts_for_pieces((rows - 1) / ROWS_AT_ONCE + 1, 16 * rows, wrap_some_rows, &job, err);
}

/* Each axis takes the halos of those before it along, and whole planes travel: so corners are
 * right. */
static ts_status wrap_piece(const ts_split *root, int i, ts_error *err)
{
    const ts_split_form *form = &root->store->form;
    const ts_planes owned = ts_split_owned(root, ts_first_piece(&form->home) + i);
    const ts_array slab = ts_split_slab(root->store, i, owned);
    ts_status status = TS_OK;
    for (int axis = 0; !status && ts_array_count(&slab) && axis < form->rank - 1; axis++)
        if (form->periodic[axis])
            status = axis ? wrap_axis(&slab, axis, form->halo[axis], err)
                          : wrap_rows(&slab, form->halo[0], err);
    return status;
}

/* The piece that owns a plane. */
static int owner_of(const ts_split *a, int64_t plane)
{
    int low = 0, high = ts_piece_count(&a->store->form.home) - 1;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (plane < ts_split_planes(a, middle).end)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Piece p's place among this rank's, or -1. */
static int local_place(const ts_split_home *home, int p)
{
    const int i = p - ts_first_piece(home);
    return i >= 0 && i < home->local ? i : -1;
}

/* Lists the copies that fill these planes beside piece p. */
static ts_status add_ghosts(ts_traffic *traffic, const ts_split *root, int p, ts_planes ghosts,
                            ts_error *err)
{
    const ts_split_form *form = &root->store->form;
    const int64_t n = form->shape[form->rank - 1];
    ts_status status = TS_OK;
    for (int64_t at = ghosts.begin, count; !status && at < ghosts.end; at += count) {
        const int64_t plane = form->periodic[form->rank - 1] ? (at % n + n) % n : at;
        const int q = owner_of(root, plane);
        const int i = local_place(&form->home, p), j = local_place(&form->home, q);
        count = ts_min(ghosts.end - at, ts_split_owned(root, q).end - plane);
        ts_array to, from;
        if (i >= 0) to = ts_split_slab(root->store, i, (ts_planes){at, at + count});
        if (j >= 0) from = ts_split_slab(root->store, j, (ts_planes){plane, plane + count});
        status = add_copy(traffic, i >= 0 ? &to : NULL, p / form->home.local, j >= 0 ? &from : NULL,
                          q / form->home.local, err);
    }
    return status;
}

ts_status ts_traffic_add_exchange(ts_traffic *traffic, ts_split_store *store, int64_t depth,
                                  ts_error *err)
{
    const ts_split root = ts_split_root(store);
    ts_status status = ts_split_pad(store, depth, err);
    exchanges++;
    for (int i = 0; !status && store->fresh == TS_ALL_STALE && i < store->form.home.local; i++)
        status = wrap_piece(&root, i, err);
    for (int p = 0; !status && depth > 0 && p < ts_piece_count(&store->form.home); p++) {
        const ts_planes owned = ts_split_owned(&root, p), window = ts_split_window(&root, p, depth);
        status = add_ghosts(traffic, &root, p, (ts_planes){window.begin, owned.begin}, err);
        if (!status)
            status = add_ghosts(traffic, &root, p, (ts_planes){owned.end, window.end}, err);
    }
    return status;
}

bool ts_split_is_stale(const ts_split *a)
{
    return a->store->fresh < a->store->form.halo[a->store->form.rank - 1];
}

ts_status ts_split_exchange(const ts_split *a, ts_error *err)
{
    ts_split_store *store = a->store;
    ts_status status = ts_split_meet(a, "exchange", (uint64_t)store->fresh, err);
    if (status || !ts_split_is_stale(a)) return status;
    const int64_t depth = store->form.halo[store->form.rank - 1];
    ts_traffic traffic = {0};
    status = run(a, &traffic, ts_traffic_add_exchange(&traffic, store, depth, err), err);
    store->fresh = status ? TS_ALL_STALE : depth;
    return status;
}

static ts_array planes_of(ts_array a, int64_t first, int64_t count)
{
    ts_array_slice(&a, a.rank - 1, first, count, 1);
    return a;
}

/* Lists the copies of a's wanted planes into `to`, which has those alone, or is another rank's. */
static ts_status add_fetch(ts_traffic *traffic, const ts_array *to, int to_rank, const ts_split *a,
                           ts_planes wanted, ts_error *err)
{
    const ts_split_home *home = &a->store->form.home;
    ts_status status = ts_split_pad_for(a, err);
    for (int64_t at = wanted.begin, count; !status && at < wanted.end; at += count) {
        const int q = owner_of(a, at), j = local_place(home, q);
        const ts_planes held = ts_split_planes(a, q);
        count = ts_min(wanted.end, held.end) - at;
        ts_array piece = {0}, source, target;
        if (j >= 0 && !(status = ts_split_piece(a, j, &piece, err)))
            status = ts_array_prepare(&piece, TS_READ, err);
        if (j >= 0 && !status) source = planes_of(piece, at - held.begin, count);
        if (to) target = planes_of(*to, at - wanted.begin, count);
        if (!status)
            status = add_copy(traffic, to ? &target : NULL, to_rank, j >= 0 ? &source : NULL,
                              q / home->local, err);
        ts_array_release(&piece);
    }
    return status;
}

ts_status ts_split_gather(const ts_split *a, bool everywhere, ts_array *out, ts_error *err)
{
    *out = (ts_array){0};
    ts_status status = ts_split_meet(a, "gather", everywhere, err);
    if (status) return status;
    const bool shared = a->store->form.home.ranks > 1, collects = !shared || ts_rank() == 0;
    if (collects || everywhere)
        status = ts_array_new_on(NULL, a->whole.dtype, a->whole.rank, a->whole.shape, out, err);
    ts_array target = *out;
    if (ts_split_is_plane(a)) target.shape[target.rank] = target.strides[target.rank] = 1;
    target.rank += ts_split_is_plane(a);
    const ts_planes all = {0, a->axes[a->store->form.rank - 1].count};
    ts_traffic traffic = {0};
    if (!status) status = add_fetch(&traffic, collects ? &target : NULL, 0, a, all, err);
    if ((status = run(a, &traffic, status, err)))
        ts_array_release(out);
    else if (shared && everywhere)
        ts_broadcast(ts_array_acquire(out, TS_READ_WRITE), bytes_of(out), 0);
    return status;
}

ts_status ts_split_recut(const ts_split *to, const ts_split *from, ts_error *err)
{
    const ts_split_home *home = &to->store->form.home;
    ts_status status = ts_split_meet(from, "moving an array's cuts", 0, err);
    if (status) return status;
    ts_traffic traffic = {0};
    for (int p = 0; !status && p < ts_piece_count(home); p++) {
        const int i = local_place(home, p);
        ts_array piece = {0};
        if (i >= 0 && !(status = ts_split_piece(to, i, &piece, err)))
            status = ts_array_prepare(&piece, TS_WRITE, err);
        if (!status)
            status = add_fetch(&traffic, i >= 0 ? &piece : NULL, p / home->local, from,
                               ts_split_planes(to, p), err);
        ts_array_release(&piece);
    }
    ts_split_touch(to);
    return run(to, &traffic, status, err);
}

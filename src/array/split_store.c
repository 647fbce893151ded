/* The memory of split arrays: their pieces, with room for the halos. */
#include "array/split_store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "array/storage.h"
#include "base/memory.h"
#include "base/threads.h"

static ts_status check_form(const ts_split_form *form, ts_error *err)
{
    ts_array unused;
    int64_t padded[TS_MAX_RANK];
    const ts_status status = ts_array_lay_out(form->dtype, form->rank, form->shape, &unused, err);
    if (status) return status;
    for (int axis = 0; axis < form->rank; axis++) {
        if (form->halo[axis] < 0 || form->halo[axis] > TS_WIDEST_HALO)
            return TS_FAIL(err, TS_INVALID, "a halo's width must be from 0 to %d, not %" PRId64,
                           TS_WIDEST_HALO, form->halo[axis]);
        padded[axis] = form->shape[axis] + 2 * form->halo[axis];
    }
    return ts_array_lay_out(form->dtype, form->rank, padded, &unused, err);
}

static ts_status new_store(const ts_split_form *form, const ts_split *like, ts_split *out,
                           ts_error *err)
{
    *out = (ts_split){0};
    const ts_status status = check_form(form, err);
    if (status) return status;
    const int64_t count = ts_piece_count(&form->home), n = form->shape[form->rank - 1];
    const size_t bytes = sizeof(ts_split_store) + (size_t)(count + 1) * sizeof(int64_t);
    ts_split_store *store = ts_allocate_zeroed(1, bytes, "a split array", err);
    if (!store) return TS_NO_MEMORY;
    store->references = 1;
    store->birth = ts_meeting_count();
    store->form = *form;
    store->fresh = TS_ALL_STALE;
    for (int axis = 0; axis < form->rank; axis++)
        store->form.periodic[axis] &= form->shape[axis] > 0;
    /* Cuts at the same fractions keep the grids of a multigrid method within a plane or two. */
    for (int p = 0; p < count; p++)
        store->cuts[p + 1] =
            like ? ts_split_planes(like, p).end : n / count * (p + 1) + n % count * (p + 1) / count;
    *out = ts_split_root(store);
    return TS_OK;
}

ts_status ts_array_clear(const ts_array *a, ts_error *err)
{
    if (ts_array_count(a) == 0) return TS_OK;
    ts_array nought;
    ts_status status = ts_array_new_on(NULL, a->dtype, 0, NULL, &nought, err);
    if (status) return status;
    memset(ts_array_acquire(&nought, TS_WRITE), 0, ts_dtype_size(a->dtype));
    status = ts_array_initialize(a, &nought, err);
    ts_array_release(&nought);
    return status;
}

static int64_t padding(const ts_split_form *form, int axis, int64_t depth)
{
    return axis == form->rank - 1 ? depth : form->halo[axis];
}

/* One side of a padded piece along an axis. */
static ts_array margin(ts_array piece, int axis, int64_t width, bool high)
{
    ts_array_slice(&piece, axis, high ? piece.shape[axis] - width : 0, width, 1);
    return piece;
}

/* Clearing the margins would leave the first touch of every page to one thread. */
static void touch_pages(const ts_array *piece)
{
    enum { PAGE = 4096, WORTH_SHARING = 4 << 20 };
    const int64_t bytes = ts_array_count(piece) * (int64_t)ts_dtype_size(piece->dtype);
    if (bytes < WORTH_SHARING || ts_array_device(piece)) return;
    char *start = ts_array_acquire(piece, TS_WRITE);
#pragma omp parallel for num_threads(ts_thread_count())
    for (int64_t at = 0; at < bytes; at += PAGE) start[at] = 0;
}

static ts_status new_padded(const ts_split_store *store, int i, int64_t depth, ts_array *out,
                            ts_error *err)
{
    const ts_split_form *form = &store->form;
    const int64_t *cut = store->cuts + ts_first_piece(&form->home) + i;
    int64_t shape[TS_MAX_RANK];
    for (int axis = 0; axis < form->rank; axis++)
        shape[axis] = (axis == form->rank - 1 ? cut[1] - cut[0] : form->shape[axis]) +
                      2 * padding(form, axis, depth);
    ts_status status =
        ts_array_new_on(form->home.devices[i], form->dtype, form->rank, shape, out, err);
    if (!status) ts_array_pin(out);
    if (!status && form->rank > 1 && form->halo[0]) touch_pages(out);
    for (int side = 0; !status && side < 2 * form->rank; side++) {
        const ts_array edge = margin(*out, side / 2, padding(form, side / 2, depth), side % 2);
        status = ts_array_clear(&edge, err);
    }
    return status;
}

ts_status ts_split_new(const ts_split_form *form, const ts_split *like, ts_split *out,
                       ts_error *err)
{
    ts_status status = new_store(form, like, out, err);
    if (status) return status;
    ts_split_store *store = out->store;
    store->padded = true;
    store->depth = form->halo[form->rank - 1];
    for (int i = 0; !status && i < form->home.local; i++)
        status = new_padded(store, i, store->depth, &store->pieces[i], err);
    if (status) ts_split_release(out);
    return status;
}

ts_status ts_split_adopt(const ts_split_form *form, const ts_split *like, const ts_array *pieces,
                         ts_split *out, ts_error *err)
{
    const ts_status status = new_store(form, like, out, err);
    if (status) return status;
    out->store->padded = true;
    for (int axis = 0; axis < form->rank; axis++) out->store->padded &= form->halo[axis] == 0;
    for (int i = 0; i < form->home.local; i++) {
        out->store->pieces[i] = ts_array_share(&pieces[i]);
        ts_array_pin(&pieces[i]);
    }
    return TS_OK;
}

/* The part of a newly padded piece that the old one covers. */
static ts_array old_part(const ts_split_store *store, ts_array padded, const ts_array *old)
{
    for (int axis = 0; axis < store->form.rank; axis++)
        ts_array_slice(&padded, axis, (padded.shape[axis] - old->shape[axis]) / 2, old->shape[axis],
                       1);
    return padded;
}

ts_status ts_split_pad(ts_split_store *store, int64_t depth, ts_error *err)
{
    const ts_split_form *form = &store->form;
    const int local = form->home.local;
    ts_status status = TS_OK;
    if (store->padded && depth <= store->depth) {
        for (int i = 0; !status && i < local; i++)
            status = ts_array_prepare(&store->pieces[i], TS_READ, err);
        return status;
    }
    if (depth < form->halo[form->rank - 1]) depth = form->halo[form->rank - 1];
    ts_array padded[TS_MOST_DEVICES] = {0};
    for (int i = 0; !status && i < local; i++) {
        if ((status = new_padded(store, i, depth, &padded[i], err))) break;
        const ts_array part = old_part(store, padded[i], &store->pieces[i]);
        if (ts_array_count(&part)) status = ts_array_initialize(&part, &store->pieces[i], err);
    }
    for (int i = 0; i < local; i++) {
        ts_array_release(status ? &padded[i] : &store->pieces[i]);
        if (!status) store->pieces[i] = padded[i];
    }
    if (!status) store->padded = true, store->depth = depth;
    return status;
}

ts_split ts_split_share(const ts_split *a)
{
    a->store->references++;
    return *a;
}

void ts_split_release(ts_split *a)
{
    if (a->store && --a->store->references == 0) {
        for (int i = 0; i < a->store->form.home.local; i++) ts_array_release(&a->store->pieces[i]);
        free(a->store);
    }
    *a = (ts_split){0};
}

ts_status ts_split_copy_edges(const ts_split *to, const ts_split *from, ts_error *err)
{
    const ts_split_form *form = &from->store->form;
    if (from->is_view || !from->store->padded) return TS_OK;
    ts_status status = ts_split_pad(from->store, 0, err);
    if (!status) status = ts_split_pad(to->store, 0, err);
    for (int i = 0; !status && i < form->home.local; i++) {
        const int p = ts_first_piece(&form->home) + i;
        const ts_planes owned = ts_split_owned(from, p), own = ts_split_planes(from, p);
        for (int side = 0; !status && side < 2 * form->rank; side++) {
            const int axis = side / 2;
            const int64_t width = axis < form->rank - 1 ? ts_split_reach(from, axis, TS_WRITE)
                                  : side % 2            ? owned.end - own.end
                                                        : own.begin - owned.begin;
            const ts_array a = margin(ts_split_slab(to->store, i, owned), axis, width, side % 2);
            const ts_array b = margin(ts_split_slab(from->store, i, owned), axis, width, side % 2);
            if (ts_array_count(&a)) status = ts_array_initialize(&a, &b, err);
        }
    }
    ts_split_touch(to);
    return status;
}

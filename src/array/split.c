/* The geometry of split arrays: their homes, their views, and the planes that each piece has. */
#include <string.h>

#include "array/split_store.h"
#include "array/storage.h"

ts_status ts_choose_home(ts_device *device, bool all_devices, bool distributed, ts_split_home *out,
                         ts_error *err)
{
    *out = (ts_split_home){distributed ? ts_rank_count() : 1, 1, {all_devices ? NULL : device}};
    if (!all_devices) return TS_OK;
    int64_t count = ts_chosen_devices(out->devices);
    if (out->ranks > 1) {
        const ts_status status = ts_meet("counting the devices", 0, err);
        if (status) return status;
        ts_allreduce(&count, 1, TS_I64, TS_BY_MIN);
    }
    out->local = count > 0 ? (int)count : 1;
    return TS_OK;
}

bool ts_same_home(const ts_split_home *a, const ts_split_home *b)
{
    bool same = a->ranks == b->ranks && a->local == b->local;
    for (int i = 0; same && i < a->local; i++) same = a->devices[i] == b->devices[i];
    return same;
}

int ts_first_piece(const ts_split_home *home)
{
    return home->ranks > 1 ? ts_rank() * home->local : 0;
}

static int64_t clamp(int64_t x, int64_t low, int64_t high)
{
    return x < low ? low : x > high ? high : x;
}

/* Applies a's selections to an array that has its store's axes. */
static void select_from(const ts_split *a, ts_array *array, bool keeps_last)
{
    const int last = array->rank - 1;
    for (int axis = last; axis >= 0; axis--) {
        const ts_selection *s = &a->axes[axis];
        array->offset += s->first * array->strides[axis];
        array->strides[axis] *= s->step;
        array->shape[axis] = s->count;
        if (s->dropped && !(keeps_last && axis == last)) ts_array_select(array, axis, 0);
    }
}

static void describe_whole(ts_split *a)
{
    const ts_split_form *form = &a->store->form;
    a->whole = (ts_array){.dtype = form->dtype, .rank = form->rank};
    int64_t stride = 1;
    for (int axis = 0; axis < form->rank; axis++) {
        a->whole.strides[axis] = stride;
        a->whole.offset += form->halo[axis] * stride;
        a->whole.shape[axis] = form->shape[axis];
        stride *= form->shape[axis] + 2 * form->halo[axis];
    }
    if (a->is_view) select_from(a, &a->whole, false);
}

ts_split ts_split_root(ts_split_store *store)
{
    ts_split a = {.store = store};
    for (int axis = 0; axis < store->form.rank; axis++)
        a.axes[axis] = (ts_selection){0, 1, store->form.shape[axis], false};
    describe_whole(&a);
    return a;
}

const ts_split_form *ts_split_form_of(const ts_split *a)
{
    return &a->store->form;
}

ts_split_form ts_split_form_like(const ts_split *a)
{
    if (!a->is_view) return a->store->form;
    ts_split_form form = {a->whole.dtype, a->whole.rank, .home = a->store->form.home};
    memcpy(form.shape, a->whole.shape, sizeof form.shape);
    return form;
}

static const ts_selection *last_selection(const ts_split *a)
{
    return &a->axes[a->store->form.rank - 1];
}

bool ts_split_is_plane(const ts_split *a)
{
    return last_selection(a)->dropped;
}

/* The number of a's planes that lie before piece p. */
static int64_t cut_of(const ts_split *a, int p)
{
    const ts_selection *s = last_selection(a);
    if (p == 0 || p == ts_piece_count(&a->store->form.home)) return p ? s->count : 0;
    const int64_t ahead = a->store->cuts[p] - s->first;
    return s->step == 1 ? clamp(ahead, 0, s->count)
                        : clamp((ahead + s->step - 1) / s->step, 0, s->count);
}

ts_planes ts_split_planes(const ts_split *a, int p)
{
    return (ts_planes){cut_of(a, p), cut_of(a, p + 1)};
}

bool ts_same_cuts(const ts_split *a, const ts_split *b)
{
    const int count = ts_piece_count(&a->store->form.home);
    bool same = count == ts_piece_count(&b->store->form.home);
    for (int p = 1; same && p <= count; p++) same = cut_of(a, p) == cut_of(b, p);
    return same;
}

ts_planes ts_split_owned(const ts_split *a, int p)
{
    ts_planes planes = ts_split_planes(a, p);
    const ts_split_form *form = &a->store->form;
    const int last = form->rank - 1;
    const int64_t edge = a->is_view || form->periodic[last] ? 0 : form->halo[last];
    if (p == 0) planes.begin -= edge;
    if (p == ts_piece_count(&a->store->form.home) - 1) planes.end += edge;
    return planes;
}

ts_planes ts_split_window(const ts_split *a, int p, int64_t depth)
{
    ts_planes window = ts_split_owned(a, p);
    if (a->is_view) return window;
    const ts_planes own = ts_split_planes(a, p);
    const int last = a->whole.rank - 1;
    const int64_t halo = a->store->form.halo[last];
    window.begin = clamp(own.begin - depth, -halo, window.begin);
    window.end = clamp(own.end + depth, window.end, a->whole.shape[last] + halo);
    return window;
}

/* The plane at which a local piece's memory begins. */
static int64_t first_held(const ts_split_store *store, int i)
{
    return store->cuts[ts_first_piece(&store->form.home) + i] - store->depth;
}

ts_array ts_split_slab(const ts_split_store *store, int i, ts_planes planes)
{
    ts_array slab = store->pieces[i];
    ts_array_slice(&slab, slab.rank - 1, planes.begin - first_held(store, i),
                   planes.end - planes.begin, 1);
    return slab;
}

ts_array ts_split_frame(const ts_split *a, int i)
{
    const ts_split_store *store = a->store;
    ts_array frame = store->pieces[i];
    const int last = frame.rank - 1;
    for (int axis = 0; store->padded && axis < last; axis++)
        frame.offset += store->form.halo[axis] * frame.strides[axis];
    frame.offset -= first_held(store, i) * frame.strides[last];
    select_from(a, &frame, true);
    return frame;
}

static bool reaches_halo(const ts_split *a)
{
    bool reaches = false;
    for (int axis = 0; axis < a->store->form.rank; axis++) {
        const ts_selection *s = &a->axes[axis];
        const uint64_t n = (uint64_t)a->store->form.shape[axis];
        reaches |= s->count > 0 && ((uint64_t)s->first >= n ||
                                    (uint64_t)(s->first + (s->count - 1) * s->step) >= n);
    }
    return reaches;
}

ts_status ts_split_pad_for(const ts_split *a, ts_error *err)
{
    return reaches_halo(a) ? ts_split_pad(a->store, 0, err) : TS_OK;
}

ts_status ts_split_piece(const ts_split *a, int i, ts_array *out, ts_error *err)
{
    ts_split_store *store = a->store;
    *out = (ts_array){0};
    if (!a->is_view && ts_array_is_pending(&store->pieces[i])) {
        *out = ts_array_share(&store->pieces[i]);
        return TS_OK;
    }
    ts_status status = ts_split_pad_for(a, err);
    if (status || (status = ts_array_prepare(&store->pieces[i], TS_READ, err))) return status;
    const ts_planes planes = ts_split_planes(a, ts_first_piece(&store->form.home) + i);
    ts_array piece = ts_split_frame(a, i);
    ts_array_slice(&piece, piece.rank - 1, planes.begin, planes.end - planes.begin, 1);
    if (ts_array_count(&piece) == 0) piece.offset = 0;
    *out = ts_array_share(&piece);
    return TS_OK;
}

void ts_split_touch(const ts_split *a)
{
    a->store->fresh = TS_ALL_STALE;
}

static int store_axis(const ts_split *a, int axis)
{
    int found = 0;
    while (a->axes[found].dropped || axis-- > 0) found++;
    return found;
}

/* An axis that a view has left whole keeps its halo, so that a[i][0] means something. */
int64_t ts_split_reach(const ts_split *a, int axis, ts_access access)
{
    const ts_split_form *form = &a->store->form;
    const int own = store_axis(a, axis);
    const ts_selection *s = &a->axes[own];
    const bool is_whole = s->first == 0 && s->step == 1 && s->count == form->shape[own];
    return is_whole && !(access & TS_WRITE && form->periodic[own]) ? form->halo[own] : 0;
}

static void narrow(ts_split *a, int own, int64_t first, int64_t count, int64_t step)
{
    ts_selection *s = &a->axes[own];
    s->first = count > 0 ? s->first + first * s->step : 0;
    s->step = count > 1 ? s->step * step : 1;
    s->count = count;
    a->is_view = true;
    describe_whole(a);
}

void ts_split_slice(ts_split *a, int axis, int64_t first, int64_t count, int64_t step)
{
    narrow(a, store_axis(a, axis), first, count, step);
}

void ts_split_select(ts_split *a, int axis, int64_t index)
{
    const int own = store_axis(a, axis);
    const int64_t n = a->whole.shape[axis];
    if (a->store->form.periodic[own]) index = (index % n + n) % n;
    a->axes[own].dropped = true;
    narrow(a, own, index, 1, 1);
}

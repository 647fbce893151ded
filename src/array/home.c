/* Which device an array belongs to. */
#include "array/storage.h"

/* Whether the default device is or has been other than when this thread made its first array. */
static bool default_has_changed(void)
{
    static _Thread_local struct {
        const ts_device *first;
        bool has_first, has_changed;
    } seen;
    const ts_device *now = ts_default_device();
    if (!seen.has_first) seen.first = now;
    seen.has_first = true;
    return seen.has_changed |= seen.first != now;
}

ts_device *ts_array_device(const ts_array *a)
{
    return a->rank ? a->storage->device : NULL;
}

bool ts_array_has_device_side(const ts_array *a)
{
    return a->storage->sides;
}

ts_status ts_array_new_on(ts_device *device, ts_dtype dtype, int rank, const int64_t *shape,
                          ts_array *out, ts_error *err)
{
    const ts_status status = ts_array_lay_out(dtype, rank, shape, out, err);
    if (status) return status;
    const uint64_t size = (uint64_t)ts_array_count(out) * ts_dtype_size(dtype);
    (void)default_has_changed();
    if (device && rank) return ts_storage_new_on(device, size, &out->storage, err);
    out->storage = ts_storage_new(size, err);
    return out->storage ? TS_OK : TS_NO_MEMORY;
}

void ts_array_settle(const ts_array *a, ts_device *device)
{
    if (!a->storage->sides) a->storage->device = device;
}

void ts_array_let_roam(const ts_array *a)
{
    a->storage->roams = true;
}

void ts_array_pin(const ts_array *a)
{
    a->storage->pinned = true;
}

static const char *name_of(const ts_device *device)
{
    return device ? ts_device_facts_of(device)->name : "cpu";
}

const char *ts_array_device_name(const ts_array *a)
{
    return name_of(ts_array_device(a));
}

static ts_status refuse_mixing(const ts_device *one, const ts_device *other, ts_error *err)
{
    return TS_FAIL(err, TS_INVALID,
                   "one array is on %s and another on %s; move one of them, as in a:to(\"%s\")",
                   name_of(one), name_of(other), name_of(one ? one : other));
}

static bool may_follow_default(int count, const ts_array *const arrays[])
{
    for (int i = 0; i < count; i++)
        if (arrays[i] && arrays[i]->storage->pinned) return false;
    return default_has_changed();
}

/* The expressions that read an array are evaluated first, since they stay where they are. */
static ts_status follow_default(int count, const ts_array *const arrays[], ts_device **out,
                                ts_error *err)
{
    ts_status status = TS_OK;
    *out = ts_default_device();
    for (int i = 0; i < count && !status; i++) {
        if (!arrays[i] || !arrays[i]->rank || arrays[i]->storage->device == *out) continue;
        status = ts_array_prepare(arrays[i], TS_READ_WRITE, err);
        if (!status) status = ts_sides_withdraw(arrays[i]->storage, err);
        if (!status) ts_array_settle(arrays[i], *out);
    }
    return status;
}

ts_status ts_arrays_device(int count, const ts_array *const arrays[], ts_device **out,
                           ts_error *err)
{
    bool fixed = false, any_roams = false;
    *out = NULL;
    for (int i = 0; i < count; i++) {
        if (!arrays[i] || arrays[i]->rank == 0) continue;
        const ts_storage *s = arrays[i]->storage;
        const bool roams = s->roams && !s->sides;
        if (fixed && !roams && s->device != *out)
            return may_follow_default(count, arrays) ? follow_default(count, arrays, out, err)
                                                     : refuse_mixing(*out, s->device, err);
        if (!fixed) *out = s->device;
        fixed |= !roams;
        any_roams |= roams;
    }
    for (int i = 0; any_roams && i < count; i++)
        if (arrays[i] && arrays[i]->storage->roams) ts_array_settle(arrays[i], *out);
    return TS_OK;
}

ts_status ts_array_acquire_for_copy(const ts_array *a, ts_stream *stream, ts_access access,
                                    ts_place *out, ts_error *err)
{
    const ts_device *home = a->storage->device, *other = ts_stream_device(stream);
    if (!home || ts_device_facts_of(home)->backend != ts_device_facts_of(other)->backend)
        return refuse_mixing(other, home, err);
    const ts_status status = ts_array_prepare(a, access, err);
    return status ? status : ts_sides_acquire_device(a, stream, access, out, err);
}

ts_status ts_array_acquire_on(const ts_array *a, ts_stream *stream, ts_access access, ts_place *out,
                              ts_error *err)
{
    const ts_device *home = a->storage->device, *other = ts_stream_device(stream);
    if (home == other) return ts_array_acquire_for_copy(a, stream, access, out, err);
    return TS_FAIL(err, TS_INVALID,
                   "an array is on %s, but the work is on %s; move it, as in a:to(\"%s\")",
                   name_of(home), name_of(other), name_of(other));
}

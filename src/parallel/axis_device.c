#include "parallel/axis_device.h"

#include "array/pass.h"
#include "base/embed.h"
#include "parallel/elementwise.h"

TS_EMBED(lines_text, "kernels/array_lines.h");
TS_EMBED(fold_text, "kernels/array_fold.h");
TS_EMBED(scan_text, "kernels/array_scan.h");
TS_EMBED(sort_text, "kernels/array_sort.h");

enum {
    WARP_BITS = 5,
    ENOUGH_GROUPS = 4096, /* to fill the largest GPU several times over */
    FEWEST_TERMS = 16,    /* for a thread, or a part is not worth its second pass */
    MOST_TERMS = 512      /* so that rounding errors grow slowly */
};

/* The least b, up to `most`, with count <= 2^b. */
static int bits_for(int64_t count, int most)
{
    int bits = 0;
    while (bits < most && INT64_C(1) << bits < count) bits++;
    return bits;
}

ts_lines ts_lines_along(const ts_array *a, int axis)
{
    ts_lines l = {.inner = 1, .length = ts_axis_length(a, axis), .outer = 1};
    for (int k = 0; axis != TS_ALL_AXES && k < a->rank; k++)
        if (k != axis) *(k < axis ? &l.inner : &l.outer) *= a->shape[k];
    return l;
}

static int64_t groups_in_a_part(const ts_lines *l)
{
    return shares(l->inner * l->outer, TS_THREADS >> l->lane_bits);
}

/* Neighbouring threads read neighbouring values. The plan, and so the order of a sum, follows the
 * shape alone, and is the same on every device. */
static ts_lines plan(const ts_array *a, int axis)
{
    ts_lines l = ts_lines_along(a, axis);
    l.width_bits = bits_for(l.inner, WARP_BITS);
    l.lane_bits = bits_for(shares(l.length, TS_DEPTH), TS_THREAD_BITS - (int)l.width_bits);
    const int64_t wanted_parts = shares(ENOUGH_GROUPS, groups_in_a_part(&l));
    const int64_t terms = least(shares(l.length, wanted_parts << l.lane_bits), MOST_TERMS);
    l.part = shares(terms, FEWEST_TERMS) * FEWEST_TERMS << l.lane_bits;
    l.parts = shares(l.length, l.part);
    return l;
}

static ts_pass pass_along(ts_operator op, const ts_array *a, const ts_lines *l, ts_dtype dtype)
{
    return (ts_pass){.device = ts_array_device(a),
                     .groups = groups_in_a_part(l) * l->parts,
                     .own = l,
                     .own_bytes = sizeof *l,
                     .dtype = dtype,
                     .source = a,
                     .combination = ts_operation_of(op)->loops[dtype].text,
                     .combined = dtype};
}

static ts_status fold_parts(ts_operator op, bool finds, const ts_array *a, const ts_lines *l,
                            const ts_array *out, ts_error *err)
{
    ts_pass pass = pass_along(op, a, l, out->dtype);
    pass.texts[0] = finds ? "#define FINDS\n" : "";
    pass.texts[1] = lines_text;
    pass.texts[2] = fold_text;
    if (finds) pass.dtype = TS_BOOL;
    pass.arrays[0].array = out;
    pass.arrays[0].access = TS_WRITE;
    return ts_pass_run(&pass, NULL, err);
}

static ts_status new_parts(const ts_array *a, const ts_lines *l, ts_dtype dtype, ts_array *out,
                           ts_error *err)
{
    const int64_t shape[] = {l->inner, l->parts, l->outer};
    return ts_array_new_on(ts_array_device(a), dtype, 3, shape, out, err);
}

ts_status ts_fold_on_device(ts_operator op, bool finds, const ts_array *a, int axis,
                            const ts_array *out, ts_error *err)
{
    const ts_lines l = plan(a, axis);
    if (l.parts == 1) return fold_parts(op, finds, a, &l, out, err);
    ts_array parts;
    ts_status status = new_parts(a, &l, out->dtype, &parts, err);
    if (!status) status = fold_parts(op, finds, a, &l, &parts, err);
    if (!status) status = ts_fold_on_device(op, false, &parts, 1, out, err);
    ts_array_release(&parts);
    return status;
}

/* The parts' totals are scanned first, in the same way, to give each part its start. */
ts_status ts_scan_on_device(ts_operator op, const ts_array *a, int axis, const ts_array *out,
                            ts_error *err)
{
    const ts_lines l = plan(a, axis);
    ts_pass pass = pass_along(op, a, &l, ts_wide_dtype(a->dtype));
    pass.texts[0] = lines_text;
    pass.texts[1] = scan_text;
    pass.target = out;
    ts_array totals = {0}, starts = {0};
    ts_status status = TS_OK;
    if (l.parts > 1) {
        status = new_parts(a, &l, pass.dtype, &totals, err);
        if (!status) status = new_parts(a, &l, pass.dtype, &starts, err);
        if (!status) status = fold_parts(op, false, a, &l, &totals, err);
        if (!status) status = ts_scan_on_device(op, &totals, 1, &starts, err);
        pass.arrays[0].array = &starts;
        pass.arrays[0].access = TS_READ;
    }
    if (!status) status = ts_pass_run(&pass, NULL, err);
    ts_array_release(&totals);
    ts_array_release(&starts);
    return status;
}

static void swap(ts_array pair[2])
{
    const ts_array first = pair[0];
    pair[0] = pair[1];
    pair[1] = first;
}

static ts_status sort_pass(ts_merging m, bool starts, ts_array keys[2], ts_array positions[2],
                           ts_error *err)
{
    const int64_t count = ts_array_count(keys), lines = count / m.length;
    const bool has_positions = m.keying.has_positions;
    m.is_last = (starts ? m.run : 2 * m.run) >= m.length;
    const ts_pass pass = {.device = ts_array_device(keys),
                          .texts = {starts ? "#define STARTS\n" : "", sort_text},
                          .groups = starts
                                        ? shares(lines * shares(m.length, m.run) * m.run, TS_TILE)
                                        : lines * shares(m.length, TS_TILE),
                          .own = &m,
                          .own_bytes = sizeof m,
                          .count = count,
                          .arrays = {{&keys[0], TS_READ},
                                     {has_positions ? &positions[0] : NULL, TS_READ},
                                     {&keys[1], TS_WRITE},
                                     {has_positions ? &positions[1] : NULL, TS_WRITE}}};
    const ts_status status = ts_pass_run(&pass, NULL, err);
    swap(keys);
    swap(positions);
    return status;
}

ts_status ts_sort_on_device(ts_keying keying, ts_array keys[2], ts_array positions[2],
                            ts_error *err)
{
    ts_merging m = {.keying = keying, .length = keys->shape[0], .run = 1};
    while (m.run < least(m.length, TS_TILE)) m.run *= 2;
    ts_status status = sort_pass(m, true, keys, positions, err);
    for (; m.run < m.length && !status; m.run *= 2)
        status = sort_pass(m, false, keys, positions, err);
    return status;
}

#include "sparse/levels.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* On a grid, a row reaches one plane back. A plane is cut into at least this many stretches, and
 * each can start once the one before it, and its like in the last plane, are done. */
enum { STRETCHES_IN_REACH = 8, SHORTEST = 400, LONGEST = 4096 };

typedef struct sweep {
    const ts_csr *a;
    bool backward;
} sweep;

static int64_t turned(sweep s, int64_t row)
{
    return s.backward ? s.a->end - 1 - row : row;
}

typedef struct needs {
    int64_t nearest, farthest; /* distances */
    int32_t level;             /* the last of those before `begin` */
} needs;

static needs needs_of(sweep s, int64_t t, int64_t begin, const int32_t *levels)
{
    const int64_t row = turned(s, t);
    needs found = {INT64_MAX, 0, -1};
    for (int64_t k = s.a->starts[row]; k < s.a->starts[row + 1]; k++) {
        const int64_t other = turned(s, s.a->columns[k]);
        if (other == t) continue;
        if (t - other < found.nearest) found.nearest = t - other;
        if (t - other > found.farthest) found.farthest = t - other;
        if (levels && other < begin && levels[other] > found.level) found.level = levels[other];
    }
    return found;
}

static int64_t choose_length(sweep s)
{
    enum { SAMPLES = 101 };
    double reach = 0;
    for (int64_t k = 0; k < SAMPLES && s.a->end; k++) {
        const needs sample = needs_of(s, k * s.a->end / SAMPLES, 0, NULL);
        reach += (double)sample.farthest / SAMPLES;
    }
    return (int64_t)fmin(reach / STRETCHES_IN_REACH, LONGEST);
}

/* A stretch ends early where a plane begins: at a lone row that needs none of its neighbours. */
static void cut(sweep s, int64_t length, int32_t *levels, ts_list *out)
{
    for (int64_t t = 0, last_free = 0; t < s.a->end;) {
        ts_stretch next = {.begin = (int32_t)t};
        for (; t < s.a->end && t < next.begin + length; t++) {
            const needs found = needs_of(s, t, next.begin, levels);
            const bool is_free = found.nearest > length, is_lone = t - last_free > length / 2;
            if (is_free) last_free = t;
            if (is_free && is_lone && t > next.begin) break;
            if (found.level >= next.level) next.level = found.level + 1;
        }
        for (next.end = next.begin; next.end < t; next.end++) levels[next.end] = next.level;
        *(ts_stretch *)ts_list_extend(out, 1) = next;
    }
}

static int by_level(const void *left, const void *right)
{
    const ts_stretch *a = left, *b = right;
    return a->level != b->level ? a->level - b->level : a->begin - b->begin;
}

ts_status ts_find_levels(const ts_csr *triangle, bool backward, ts_list *out, ts_error *err)
{
    const sweep s = {triangle, backward};
    const int64_t n = triangle->end, length = choose_length(s);
    *out = (ts_list){.size = sizeof(ts_stretch)};
    const ts_status status = ts_list_reserve(out, 3 * n / SHORTEST + 2, err);
    if (status) return status;
    ts_stretch *all = out->items;
    if (length >= SHORTEST) {
        int32_t *levels = ts_allocate(n, sizeof *levels, "the incomplete factors", err);
        if (!levels) return TS_NO_MEMORY;
        cut(s, length, levels, out);
        free(levels);
        qsort(all, (size_t)out->count, sizeof *all, by_level);
        if (out->count >= 2 * ((int64_t)all[out->count - 1].level + 1)) return TS_OK;
    }
    all[0] = (ts_stretch){.end = (int32_t)n};
    out->count = 1;
    return TS_OK;
}

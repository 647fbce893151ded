/* The range is cut along one dimension, where the planes that the kernel writes pass from piece to
 * piece. All is found by bisection on the footprints of parts of the range, so any formula that the
 * compiler can bound will do, and every rank finds the same route. */
#include "parallel/split_route.h"

#include <math.h>
#include <stdlib.h>

#include "base/integers.h"

/* The planes beyond its halo that an array lends to a launch whose cuts are not its own. */
enum { SLACK = 8 };

static const int64_t FAR = INT64_MAX / 4;

typedef struct router {
    const ts_kernel_plan *plan;
    const ts_range *range;
    const ts_split *const *splits;
    ts_route *route;
    int pieces;
    int64_t anchor; /* the array whose cuts the range follows */
} router;

static bool is_empty(ts_planes x)
{
    return x.begin >= x.end;
}

static ts_planes hull(ts_planes x, ts_planes y)
{
    if (is_empty(x) || is_empty(y)) return is_empty(x) ? y : x;
    return (ts_planes){ts_min(x.begin, y.begin), ts_max(x.end, y.end)};
}

static ts_planes common(ts_planes x, ts_planes y)
{
    return (ts_planes){ts_max(x.begin, y.begin), ts_min(x.end, y.end)};
}

static ts_planes every_place(const router *r)
{
    return (ts_planes){0, r->range->count[r->route->dimension]};
}

/* One index of a split array, and the tests such as j == 1 under which it is used. */
typedef struct use {
    int64_t array, form;
    const int64_t *fixed;
} use;

static use use_of(const router *r, const ts_element_access *access)
{
    const int last = r->splits[access->array]->whole.rank - 1;
    return (use){access->array, access->indices[last], access->fixed};
}

static bool happens(const router *r, const ts_element_access *access)
{
    return r->splits[access->array] && (access->reached < 0 || r->plan->numbers[access->reached]);
}

#define FOR_EACH_ACCESS(r, access)                                                                 \
    for (const ts_element_access *(access) = (r)->plan->accesses.rows;                             \
         (access) < (r)->plan->accesses.rows + (r)->plan->accesses.count; (access)++)              \
        if (happens(r, access))

/* The values, counted from 0, that the index may take at these places. */
static ts_planes reach(const router *r, use u, ts_planes places)
{
    const ts_range *range = r->range;
    ts_range_box box = ts_whole_range(range);
    box.of[r->route->dimension].begin = places.begin;
    box.of[r->route->dimension].end = places.end;
    for (int d = 0; u.fixed && d < range->rank; d++) {
        if (u.fixed[d] < 0) continue;
        const double value = (double)r->plan->numbers[u.fixed[d]];
        const double place = floor((value - (double)range->first[d]) / (double)range->step[d]);
        if (place < (double)box.of[d].begin || place >= (double)box.of[d].end)
            return (ts_planes){0};
        box.of[d].end = 1 + (box.of[d].begin = (int64_t)place);
    }
    if (ts_box_size(&box, range->rank) == 0) return (ts_planes){0};
    ts_footprint footprint;
    ts_footprint_init(&footprint, r->plan, range, &box);
    const ts_interval x = ts_form_interval(&footprint, u.form);
    return isinf(x.high) ? (ts_planes){-FAR, FAR}
                         : (ts_planes){(int64_t)x.low - 1, (int64_t)x.high};
}

static bool meets(const router *r, use u, ts_planes places, ts_planes planes)
{
    return !is_empty(common(reach(r, u, places), planes));
}

/* The places, among those given, beyond which the index never lies in the planes. */
static ts_planes places_meeting(const router *r, use u, ts_planes places, ts_planes planes)
{
    if (!meets(r, u, places, planes)) return (ts_planes){0};
    for (int64_t past = places.end; past - places.begin > 1;) {
        const int64_t middle = places.begin + (past - places.begin) / 2;
        *(meets(r, u, (ts_planes){places.begin, middle}, planes) ? &past : &places.begin) = middle;
    }
    for (int64_t before = places.begin; places.end - before > 1;) {
        const int64_t middle = before + (places.end - before) / 2;
        *(meets(r, u, (ts_planes){middle, places.end}, planes) ? &before : &places.end) = middle;
    }
    return places;
}

/* How far the index moves from the first place to the last. */
static int64_t travel(const router *r, const ts_element_access *access)
{
    const use u = {access->array, use_of(r, access).form, NULL};
    const int64_t count = every_place(r).end;
    const ts_planes first = reach(r, u, (ts_planes){0, 1});
    const ts_planes last = reach(r, u, (ts_planes){count - 1, count});
    return (last.begin + last.end) - (first.begin + first.end);
}

static int64_t last_halo(const ts_split *a)
{
    return a->is_view ? 0 : ts_split_form_of(a)->halo[a->whole.rank - 1];
}

/* A written array is best, and then the one that can lend least. Of the dimensions that move its
 * planes, the best moves them furthest. */
static void choose_anchor(router *r)
{
    ts_route *route = r->route;
    int64_t best_merit = INT64_MIN, best_travel = 0;
    int best = r->range->rank - 1;
    for (route->dimension = r->range->rank - 1; route->dimension >= 0; route->dimension--) {
        FOR_EACH_ACCESS(r, access)
        {
            const int64_t moved = travel(r, access);
            const int64_t merit =
                (moved ? 0 : -FAR) +
                (access->mode == TS_MODE_READ ? -last_halo(r->splits[access->array]) : 1);
            if (merit < best_merit || (merit == best_merit && llabs(moved) <= llabs(best_travel)))
                continue;
            best_merit = merit, best_travel = moved;
            best = route->dimension, r->anchor = access->array;
        }
    }
    route->dimension = best;
    route->descending = best_travel < 0;
}

/* The plane in the middle of those that the anchor's writes, or else its reads, take at a place. */
static int64_t centre(const router *r, int64_t place)
{
    ts_planes kinds[4] = {0};
    FOR_EACH_ACCESS(r, access)
    {
        if (access->array != r->anchor) continue;
        ts_planes *kind = &kinds[2 * !travel(r, access) + (access->mode == TS_MODE_READ)];
        const use u = {access->array, use_of(r, access).form, NULL};
        *kind = hull(*kind, reach(r, u, (ts_planes){place, place + 1}));
    }
    for (int k = 0; k < 4; k++)
        if (!is_empty(kinds[k])) return kinds[k].begin + (kinds[k].end - 1 - kinds[k].begin) / 2;
    return 0;
}

static int64_t group_of(const router *r)
{
    return ts_max(r->range->group[r->route->dimension], 1);
}

static ts_planes whole_groups(const router *r, ts_planes places)
{
    const int64_t group = group_of(r);
    if (is_empty(places)) return places;
    return (ts_planes){places.begin / group * group,
                       ts_min((places.end + group - 1) / group * group, every_place(r).end)};
}

/* The place at which piece p takes over from the piece before it. Bisection from the same ends
 * keeps these in order, even if the planes are not. */
static int64_t handover(const router *r, int p)
{
    const bool descending = r->route->descending;
    int64_t low = 0, high = every_place(r).end;
    if (p == 0 || p == r->pieces) return (p == 0) == descending ? high : low;
    const int64_t cut = ts_split_planes(r->splits[r->anchor], p).begin;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if ((centre(r, middle) >= cut) != descending)
            high = middle;
        else
            low = middle + 1;
    }
    return whole_groups(r, (ts_planes){0, low}).end;
}

static ts_planes counted_places(const router *r, int p)
{
    const int64_t from = handover(r, p), to = handover(r, p + 1);
    return (ts_planes){ts_min(from, to), ts_max(from, to)};
}

static ts_planes writing_places(const router *r, int p)
{
    ts_planes places = {0};
    FOR_EACH_ACCESS(r, access)
    {
        if (access->mode == TS_MODE_READ) continue;
        const ts_planes owned = ts_split_owned(r->splits[access->array], p);
        places = hull(places, places_meeting(r, use_of(r, access), every_place(r), owned));
    }
    return whole_groups(r, places);
}

static ts_share share_of(const router *r, int p)
{
    const ts_planes counted = counted_places(r, p);
    return (ts_share){counted, r->route->repeats ? hull(counted, writing_places(r, p)) : counted,
                      counted};
}

static int64_t deepest(const router *r, int64_t array)
{
    const ts_split *a = r->splits[array];
    if (a->is_view) return 0;
    const bool aligned = !r->route->repeats && ts_same_cuts(a, r->splits[r->anchor]);
    return last_halo(a) + (aligned ? 0 : SLACK + group_of(r));
}

/* The planes beside piece p that a read needs. One that only feeds a store is needed only where the
 * piece keeps that store. */
static int64_t depth_of(const router *r, const ts_element_access *read, int p, ts_planes places)
{
    const ts_split *a = r->splits[read->array];
    if (r->route->repeats && read->fed_array >= 0 && r->splits[read->fed_array]) {
        const int64_t depth = r->route->needs[read->fed_array].depth;
        places = places_meeting(r, (use){read->fed_array, read->fed_form, NULL}, places,
                                ts_split_window(r->splits[read->fed_array], p, depth));
    }
    const ts_planes all = {-last_halo(a), a->whole.shape[a->whole.rank - 1] + last_halo(a)};
    const ts_planes planes = common(reach(r, use_of(r, read), places), all);
    if (is_empty(planes)) return 0;
    const ts_planes owned = ts_split_owned(a, p), own = ts_split_planes(a, p);
    return ts_max(planes.begin < owned.begin ? own.begin - planes.begin : 0,
                  planes.end > owned.end ? planes.end - own.end : 0);
}

/* False if some read may go deeper than its array allows. */
static bool find_depths(const router *r)
{
    ts_need *needs = r->route->needs;
    for (int64_t i = 0; i < r->plan->arrays.count; i++) needs[i] = (ts_need){0};
    bool within = true;
    /* A deeper window keeps more stores, which may need more reads. */
    for (bool again = true; again && within; again &= r->route->repeats) {
        again = false;
        for (int p = 0; p < r->pieces; p++) {
            const ts_planes places = share_of(r, p).all;
            FOR_EACH_ACCESS(r, access)
            {
                if (access->mode != TS_MODE_READ) continue;
                const int64_t depth = depth_of(r, access, p, places);
                if (depth <= needs[access->array].depth) continue;
                const int64_t most = deepest(r, access->array);
                needs[access->array].depth = ts_min(depth, most);
                again = true, within &= depth <= most;
            }
        }
    }
    return within;
}

/* What an iteration adds to a plain array, or learns from an atomic, must happen once. */
static bool should_repeat(const router *r)
{
    for (int64_t i = 0; i < r->plan->arrays.count; i++)
        if (r->plan->arrays.rows[i].modes & (r->splits[i] ? 1 << TS_MODE_ATOMIC : ~1)) return false;
    for (int p = 0; p < r->pieces; p++) {
        const ts_planes counted = counted_places(r, p), writing = writing_places(r, p);
        if (!is_empty(writing) && (writing.begin < counted.begin || writing.end > counted.end))
            return true;
    }
    return false;
}

static bool reads_periodic_halo(const router *r, const ts_element_access *read)
{
    const ts_split *a = r->splits[read->array];
    for (int axis = 0; !a->is_view && axis < a->whole.rank - 1; axis++) {
        if (ts_split_reach(a, axis, TS_READ) == ts_split_reach(a, axis, TS_WRITE)) continue;
        const use u = {read->array, read->indices[axis], read->fixed};
        const ts_planes seen = reach(r, u, every_place(r));
        if (!is_empty(seen) && (seen.begin < 0 || seen.end > a->whole.shape[axis])) return true;
    }
    return false;
}

static ts_planes without(ts_planes places, ts_planes others)
{
    if (is_empty(others)) return places;
    if (others.begin - places.begin < places.end - others.end)
        return (ts_planes){ts_max(places.begin, others.end), places.end};
    return (ts_planes){places.begin, ts_min(places.end, others.begin)};
}

static ts_planes inner_places(const router *r, int p, ts_planes counted)
{
    ts_planes inner = counted;
    FOR_EACH_ACCESS(r, access)
    {
        if (access->mode != TS_MODE_READ || !r->route->needs[access->array].depth) continue;
        const ts_planes owned = ts_split_owned(r->splits[access->array], p);
        const ts_planes sides[] = {{-FAR, owned.begin}, {owned.end, FAR}};
        for (int side = 0; side < 2; side++)
            inner = without(
                inner, whole_groups(r, places_meeting(r, use_of(r, access), counted, sides[side])));
    }
    return is_empty(inner) ? (ts_planes){counted.begin, counted.begin} : inner;
}

void ts_find_route(const ts_kernel_plan *plan, const ts_range *range, const ts_split_home *home,
                   const ts_split *const *splits, ts_route *out)
{
    router r = {plan, range, splits, out, ts_piece_count(home), 0};
    while (!splits[r.anchor]) r.anchor++;
    *out = (ts_route){0};
    choose_anchor(&r);
    out->repeats = should_repeat(&r);
    if (!find_depths(&r) && out->repeats) {
        out->repeats = false;
        find_depths(&r);
    }
    FOR_EACH_ACCESS(&r, access)
    {
        ts_need *need = &out->needs[access->array];
        need->exchanging |=
            need->depth > 0 || (access->mode == TS_MODE_READ && reads_periodic_halo(&r, access));
    }
    for (int i = 0, p = ts_first_piece(home); i < home->local; i++, p++) {
        out->shares[i] = share_of(&r, p);
        out->shares[i].inner = inner_places(&r, p, out->shares[i].counted);
    }
}

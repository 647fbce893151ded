#include "geo/sites.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tile/matrix.h"

enum { LEAF = 12 };
_Static_assert(TS_LARGEST_DEFAULT_ORDER == 32 * LEAF, "halving a tile ends at a leaf");

static const double EARTH_RADIUS_KM = 6371;
static const double BETWEEN_REPLICATES = 1e140, BETWEEN_VARIABLES = 0x1p-200;

/* A cell's first half follows it directly. */
typedef struct ts_cell {
    ts_box box;
    int64_t first, count, second_half;
} ts_cell;

typedef struct record {
    double key[TS_MOST_AXES], tie;
    int64_t row;
} record;

/* Exact at multiples of 90 degrees, so that a pole, or 0 and 360, is one place. */
static void sine_and_cosine(double degrees, double *sine, double *cosine)
{
    int quadrant;
    const double angle = remquo(degrees, 90, &quadrant) * (M_PI / 180);
    const double values[] = {sin(angle), cos(angle), -sin(angle), -cos(angle)};
    *sine = values[quadrant & 3];
    *cosine = values[(quadrant + 1) & 3];
}

static record embed(const ts_coordinates *from, const double *ties, int64_t row)
{
    record r = {.tie = ties ? ties[row] : 0, .row = row};
    if (!from->sphere) {
        for (int axis = 0; axis < from->dimension; axis++) r.key[axis] = from->axis[axis][row];
        return r;
    }
    const double longitude = fmod(from->axis[0][row], 360);
    double parallel;
    sine_and_cosine(longitude < 0 ? longitude + 360 : longitude, &r.key[1], &r.key[0]);
    sine_and_cosine(from->axis[1][row], &r.key[2], &parallel);
    for (int axis = 0; axis < 3; axis++) r.key[axis] *= EARTH_RADIUS_KM * (axis < 2 ? parallel : 1);
    return r;
}

static void include(ts_box *box, int axis, double value, bool first)
{
    if (first || value < box->low[axis]) box->low[axis] = value;
    if (first || value > box->high[axis]) box->high[axis] = value;
}

static ts_box box_of(const record *records, int64_t count, int dimension)
{
    ts_box box = {.dimension = dimension};
    for (int64_t i = 0; i < count; i++)
        for (int axis = 0; axis < dimension; axis++)
            include(&box, axis, records[i].key[axis], i == 0);
    return box;
}

static double half_width(const ts_box *box, int axis)
{
    return box->high[axis] / 2 - box->low[axis] / 2;
}

static int widest_axis(const ts_box *box)
{
    int widest = 0;
    for (int axis = 1; axis < box->dimension; axis++)
        if (half_width(box, axis) > half_width(box, widest)) widest = axis;
    return widest;
}

static bool precedes(const record *a, const record *b, int axis)
{
    if (a->key[axis] != b->key[axis]) return a->key[axis] < b->key[axis];
    for (int k = 0; k < TS_MOST_AXES; k++)
        if (a->key[k] != b->key[k]) return a->key[k] < b->key[k];
    return a->tie != b->tie ? a->tie < b->tie : a->row < b->row;
}

static void exchange(record *a, record *b)
{
    const record held = *a;
    *a = *b;
    *b = held;
}

/* Hoare's selection: moves the `split` least records to the front. */
static void select_least(record *records, int64_t count, int64_t split, int axis)
{
    uint64_t scramble = 1;
    for (int64_t low = 0, high = count - 1; low < high;) {
        scramble = scramble * 6364136223846793005U + 1442695040888963407U;
        const record pivot = records[low + (int64_t)(scramble >> 24) % (high - low + 1)];
        int64_t i = low, j = high;
        while (i <= j) {
            while (precedes(&records[i], &pivot, axis)) i++;
            while (precedes(&pivot, &records[j], axis)) j--;
            if (i <= j) exchange(&records[i++], &records[j--]);
        }
        if (j < split) low = i;
        if (split < i) high = j;
    }
}

/* Returns the index after the cell's last descendant. The root has its dimension already. */
static int64_t divide(ts_cell *cells, int64_t index, record *records, int64_t first, int64_t count,
                      int64_t tile)
{
    record *own = records + first;
    cells[index] = (ts_cell){box_of(own, count, cells->box.dimension), first, count, 0};
    const int axis = widest_axis(&cells[index].box);
    if (count <= LEAF) {
        for (int64_t i = 1; i < count; i++)
            for (int64_t j = i; j > 0 && precedes(&own[j], &own[j - 1], axis); j--)
                exchange(&own[j], &own[j - 1]);
        return index + 1;
    }
    int64_t grain = tile > TS_LARGEST_DEFAULT_ORDER ? tile : TS_LARGEST_DEFAULT_ORDER;
    while (grain >= count) grain /= 2;
    const int64_t split = (count / 2 + grain / 2) / grain * grain;
    select_least(own, count, split, axis);
    cells[index].second_half = divide(cells, index + 1, records, first, split, tile);
    return divide(cells, cells[index].second_half, records, first + split, count - split, tile);
}

/* The coarse sites and the rest become the root's two halves, which overlap in space. */
static void put_coarse_first(ts_cell *cells, record *records, int64_t n, int64_t coarse,
                             int64_t tile)
{
    for (int64_t i = 0; i < coarse; i++)
        exchange(&records[i], &records[(2 * i + 1) * n / (2 * coarse)]);
    cells[0].second_half = divide(cells, 1, records, 0, coarse, tile);
    divide(cells, cells[0].second_half, records, coarse, n - coarse, tile);
}

static double unit_for(double half_extent)
{
    return half_extent > 0x1p-1000 ? ldexp(1, ilogb(half_extent)) : 1;
}

static int number_axes(const ts_coordinates *from, ts_axes *axes)
{
    int next = axes->space = from->sphere ? 3 : from->dimension;
    axes->time = from->time ? next++ : 0;
    axes->replicate = from->replicate ? next++ : 0;
    axes->variable = from->variable ? next++ : 0;
    return next;
}

/* Embeds the points in the sites' units, which it chooses if they are not given. */
static void embed_all(ts_sites *sites, const ts_coordinates *from, ts_arrangement how,
                      record *records)
{
    const ts_axes *axes = &sites->axes;
    const int scaled = axes->space + !!axes->time;
    for (int64_t i = 0; i < from->count; i++) {
        record *r = &records[i];
        *r = embed(from, how.ties, i);
        if (from->time) r->key[axes->time] = from->time[i];
        if (from->replicate) r->key[axes->replicate] = from->replicate[i] * BETWEEN_REPLICATES;
        if (from->variable) r->key[axes->variable] = from->variable[i] * BETWEEN_VARIABLES;
    }
    ts_box box = box_of(records, from->count, scaled);
    box.dimension = axes->space;
    sites->unit = how.unit > 0 ? how.unit : unit_for(half_width(&box, widest_axis(&box)));
    sites->time_unit = how.time_unit > 0 ? how.time_unit : unit_for(half_width(&box, axes->space));
    /* The limit keeps squared distances finite. */
    for (int axis = 0; axis < scaled; axis++) {
        const double unit = axis < axes->space ? sites->unit : sites->time_unit;
        for (int64_t i = 0; i < from->count; i++)
            records[i].key[axis] = fmax(-1e150, fmin(records[i].key[axis] / unit, 1e150));
    }
}

ts_status ts_sites_init(ts_sites *sites, const ts_coordinates *from, ts_arrangement how,
                        ts_error *err)
{
    const int64_t n = from->count, padded = n + TS_THIN;
    *sites = (ts_sites){.count = n};
    const int dimension = sites->points.dimension = number_axes(from, &sites->axes);
    const int stored = dimension < 3 ? 3 : dimension;
    if (n > INT32_MAX) return TS_FAIL(err, TS_INVALID, "more than %d sites", INT32_MAX);
    const char *what = "the index of sites";
    record *records;
    if (!(sites->rows = ts_allocate(n, sizeof *sites->rows, what, err)) ||
        !(sites->cells = ts_allocate(2 * (n / LEAF + 2), sizeof *sites->cells, what, err)) ||
        !(sites->storage = ts_allocate_zeroed(stored * padded, sizeof(double), what, err)) ||
        !(records = ts_allocate(n, sizeof *records, what, err)))
        return TS_NO_MEMORY;
    embed_all(sites, from, how, records);
    sites->cells->box.dimension = dimension;
    divide(sites->cells, 0, records, 0, n, how.tile);
    if (how.coarse > 0) put_coarse_first(sites->cells, records, n, how.coarse, how.tile);
    for (int axis = 0; axis < stored; axis++) {
        double *out = sites->storage + axis * padded;
        sites->points.axis[axis] = out;
        /* Real places past the end, for a user's function that is called there. */
        for (int64_t i = 0; n > 0 && i < padded; i++) out[i] = records[ts_min(i, n - 1)].key[axis];
    }
    for (int64_t i = 0; i < n; i++) sites->rows[i] = records[i].row;
    free(records);
    return TS_OK;
}

ts_coordinates ts_coordinates_part(const ts_coordinates *from, int64_t first, int64_t count)
{
    ts_coordinates part = *from;
    part.count = count;
    for (int axis = 0; axis < part.dimension; axis++) part.axis[axis] += first;
    if (part.time) part.time += first;
    if (part.replicate) part.replicate += first;
    if (part.variable) part.variable += first;
    return part;
}

void ts_sites_release(ts_sites *sites)
{
    free(sites->rows);
    free(sites->cells);
    free(sites->storage);
    *sites = (ts_sites){0};
}

static ts_box box_of_points(const ts_points *points, int64_t first, int64_t count)
{
    ts_box box = {.dimension = points->dimension};
    for (int axis = 0; axis < points->dimension; axis++)
        for (int64_t i = 0; i < count; i++)
            include(&box, axis, points->axis[axis][first + i], i == 0);
    return box;
}

ts_box ts_sites_box(const ts_sites *sites, int64_t first, int64_t count)
{
    return box_of_points(&sites->points, first, count);
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

double ts_box_gap(const ts_box *a, const ts_box *b)
{
    double sum = 0;
    for (int axis = 0; axis < a->dimension; axis++) {
        const double gap =
            larger(larger(a->low[axis] - b->high[axis], b->low[axis] - a->high[axis]), 0);
        sum += gap * gap;
    }
    return sum;
}

double ts_box_span(const ts_box *a, const ts_box *b)
{
    double sum = 0;
    for (int axis = 0; axis < a->dimension; axis++) {
        const double span = larger(a->high[axis] - b->low[axis], b->high[axis] - a->low[axis]);
        sum += span * span;
    }
    return sum;
}

static bool would_take(const ts_search *search, double squared)
{
    return search->found < search->wanted || squared < search->squared[search->found - 1];
}

static void search_leaf(const ts_sites *sites, const ts_cell *cell, const ts_box *point,
                        ts_search *search)
{
    for (int64_t i = cell->first; i < cell->first + cell->count; i++) {
        double squared = 0;
        for (int axis = 0; axis < point->dimension; axis++) {
            const double difference = sites->points.axis[axis][i] - point->low[axis];
            squared += difference * difference;
        }
        if (!would_take(search, squared) || (search->distinct && squared == 0)) continue;
        int at = search->found < search->wanted ? search->found++ : search->found - 1;
        for (; at > 0 && search->squared[at - 1] > squared; at--) {
            search->squared[at] = search->squared[at - 1];
            search->sites[at] = search->sites[at - 1];
        }
        search->squared[at] = squared;
        search->sites[at] = (int32_t)i;
    }
}

static void search_cell(const ts_sites *sites, const ts_cell *cell, const ts_box *point,
                        ts_search *search)
{
    if (search->distinct && ts_box_span(&cell->box, point) == 0) return;
    if (!cell->second_half) {
        search_leaf(sites, cell, point, search);
        return;
    }
    const ts_cell *halves[] = {cell + 1, sites->cells + cell->second_half};
    const double gaps[] = {ts_box_gap(&halves[0]->box, point), ts_box_gap(&halves[1]->box, point)};
    const int nearer = gaps[1] < gaps[0];
    if (would_take(search, gaps[nearer])) search_cell(sites, halves[nearer], point, search);
    if (would_take(search, gaps[!nearer])) search_cell(sites, halves[!nearer], point, search);
}

void ts_sites_nearest(const ts_sites *sites, const ts_points *points, int64_t point,
                      ts_search *search)
{
    const ts_box box = box_of_points(points, point, 1);
    search->found = 0;
    if (search->wanted > 0) search_cell(sites, sites->cells, &box, search);
}

void ts_sites_gaps(const ts_sites *sites, const ts_points *points, int64_t count, double *out)
{
#pragma omp parallel for if (count > 2000)
    for (int64_t i = 0; i < count; i++) {
        ts_search search = {.wanted = 1, .distinct = true};
        ts_sites_nearest(sites, points, i, &search);
        out[i] = search.found ? search.squared[0] : INFINITY;
    }
}

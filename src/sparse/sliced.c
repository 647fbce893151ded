/* Lays out compressed rows as slices. */
#include "sparse/sliced.h"

#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "array/common.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "kernels/sparse_layout.h"

/* A step is made only where at least this many rows have an entry for it. */
enum { FEWEST_IN_A_RUN = 5, FEWEST_IN_A_GATHER = 3 };
enum { CHUNK_WORK = 1 << 14, MOST_REMEMBERED = 1 << 16, TALLIES = 1024 };

typedef struct known_set {
    uint32_t place, hash; /* the place counts from 1 */
} known_set;

typedef struct builder {
    const ts_csr *a;
    int64_t first_column, columns;
    ts_dtype dtype;
    ts_list lists[TS_SECTIONS];
    ts_list spare;         /* entries that no run has taken */
    known_set *remembered; /* by their hashes */
    uint64_t hash_mask;
    int64_t work, chunk_work;
    /* After a slice with gathers, the next one's entries are tallied by a hash of their diagonal,
     * which tells quickly that most are in no run. The layout is the same either way. */
    bool sifts;
    uint8_t tallies[TALLIES];
} builder;

typedef struct entry {
    const double *value;
    int64_t column; /* among the own columns */
} entry;

static const double ZERO[2];
static const entry NO_ENTRY = {ZERO, -1};

/* A row of the slice in hand. */
typedef struct lane {
    int64_t at, end; /* its entries in the own columns */
    entry *spare;    /* these end with NO_ENTRY */
    int64_t spares;
} lane;

static inline void store(const builder *b, entry e, void *values, int64_t place)
{
    const double complex value = __builtin_complex(e.value[0], b->a->is_complex ? e.value[1] : 0);
    switch (b->dtype) {
    case TS_F64: ((double *)values)[place] = creal(value); break;
    case TS_F32: ((float *)values)[place] = (float)creal(value); break;
    case TS_C128: ((double complex *)values)[place] = value; break;
    default: ((float complex *)values)[place] = (float complex)value;
    }
}

/* Sharing values with a recent step saves those of constant coefficients, and often those of one
 * triangle of a symmetric matrix. */
static void add_step(builder *b, int64_t column, const entry entries[TS_SLICE])
{
    ts_list *sets = &b->lists[TS_SETS];
    char *set = ts_list_extend(sets, 1);
    for (int l = 0; l < TS_SLICE; l++) store(b, entries[l], set, l);
    const uint64_t hash = XXH3_64bits(set, sets->size);
    known_set *known = &b->remembered[hash & b->hash_mask];
    if (known->hash == hash >> 32 && known->place &&
        memcmp((char *)sets->items + (known->place - 1) * sets->size, set, sets->size) == 0)
        sets->count--;
    else
        *known = (known_set){(uint32_t)sets->count, (uint32_t)(hash >> 32)};
    *(ts_slice_step *)ts_list_extend(&b->lists[TS_STEPS], 1) =
        (ts_slice_step){(int)column, known->place - 1};
}

static void add_loose(builder *b, int section, int64_t row, entry e)
{
    ts_list *rows = &b->lists[section], *columns = rows + 1, *values = rows + 2;
    if (rows->count == 0 || ((ts_loose_row *)rows->items)[rows->count - 1].row != row)
        *(ts_loose_row *)ts_list_extend(rows, 1) =
            (ts_loose_row){(unsigned)columns->count, (int)row};
    *(int32_t *)ts_list_extend(columns, 1) = (int32_t)e.column;
    store(b, e, values->items, values->count++);
}

static entry entry_at(const builder *b, int64_t k, int64_t first_column)
{
    return (entry){b->a->values + (k << b->a->is_complex), b->a->columns[k] - first_column};
}

static uint8_t *tally_of(builder *b, int64_t k, int64_t row)
{
    return &b->tallies[(uint64_t)(b->a->columns[k] - row) % TALLIES];
}

/* Leaves the row's ghosts in the border. */
static lane open_lane(builder *b, int64_t row)
{
    const ts_csr *a = b->a;
    const int64_t rows = a->end - a->begin, end = a->starts[least(row + 1, rows)];
    lane l = {.at = a->starts[least(row, rows)], .end = end};
    for (; l.at < end && a->columns[l.at] < b->first_column; l.at++)
        add_loose(b, TS_BORDER, row, entry_at(b, l.at, 0));
    while (l.end > l.at && a->columns[l.end - 1] >= b->first_column + b->columns) l.end--;
    for (int64_t k = l.end; k < end; k++) add_loose(b, TS_BORDER, row, entry_at(b, k, 0));
    for (int64_t k = l.at; b->sifts && k < l.end; k++) {
        uint8_t *tally = tally_of(b, k, row);
        *tally += *tally < FEWEST_IN_A_RUN;
    }
    l.spare = ts_list_extend(&b->spare, l.end - l.at + 1);
    return l;
}

/* The column of the lane's next entry that may be in a run. Those before it become spare. */
static inline int64_t next_for_run(builder *b, int64_t row, lane *l)
{
    for (; l->at < l->end; l->at++) {
        const entry e = entry_at(b, l->at, b->first_column);
        if (!b->sifts || *tally_of(b, l->at, row) == FEWEST_IN_A_RUN) return e.column;
        l->spare[l->spares++] = e;
    }
    l->spare[l->spares] = NO_ENTRY;
    return INT64_MAX;
}

/* Goes through the slice's diagonals from the left. */
static int add_runs(builder *b, int64_t row, lane lanes[TS_SLICE])
{
    for (int runs = 0;;) {
        int64_t tops[TS_SLICE], top = INT64_MAX;
        for (int l = 0; l < TS_SLICE; l++) {
            tops[l] = next_for_run(b, row + l, &lanes[l]) - l;
            top = least(top, tops[l]);
        }
        if (top > INT32_MAX) return runs;
        entry entries[TS_SLICE];
        int count = 0;
        for (int l = 0; l < TS_SLICE; l++) {
            entries[l] = tops[l] == top ? entry_at(b, lanes[l].at++, b->first_column) : NO_ENTRY;
            count += tops[l] == top;
        }
        if (count >= FEWEST_IN_A_RUN && top >= 0 && top + TS_SLICE <= b->columns) {
            add_step(b, top - row, entries);
            runs++;
            continue;
        }
        for (int l = 0; l < TS_SLICE; l++)
            if (tops[l] == top) lanes[l].spare[lanes[l].spares++] = entries[l];
    }
}

typedef struct gather {
    entry entries[TS_SLICE];
    int64_t least, most;
    int count;
} gather;

/* The rows' lengths follow no pattern, so nothing here branches on them. */
static inline void gather_at(const lane lanes[TS_SLICE], int64_t position, gather *g)
{
    uint64_t low = UINT64_MAX;
    g->most = g->count = 0;
    for (int l = 0; l < TS_SLICE; l++) {
        g->entries[l] = lanes[l].spare[least(position, lanes[l].spares)];
        const int64_t column = g->entries[l].column;
        low = (uint64_t)column < low ? (uint64_t)column : low;
        g->most = column > g->most ? column : g->most;
        g->count += column >= 0;
    }
    g->least = (int64_t)low;
}

static void add_gathers(builder *b, int64_t row, const lane lanes[TS_SLICE], ts_slice *slice)
{
    gather g;
    for (; slice->gathers < UINT16_MAX; slice->gathers++) {
        gather_at(lanes, slice->gathers, &g);
        if (g.count < FEWEST_IN_A_GATHER) break;
        slice->wide |= g.most - g.least > UINT16_MAX;
    }
    for (int position = 0; position < slice->gathers; position++) {
        gather_at(lanes, position, &g);
        add_step(b, g.least - row, g.entries);
        void *offsets = ts_list_extend(&b->lists[TS_OFFSETS], 1 + slice->wide);
        for (int l = 0; l < TS_SLICE; l++) {
            const int64_t offset = g.entries[l].column - least(g.least, g.entries[l].column);
            if (slice->wide)
                ((uint32_t *)offsets)[l] = (uint32_t)offset;
            else
                ((uint16_t *)offsets)[l] = (uint16_t)offset;
        }
    }
}

static void share_steps(builder *b, ts_slice *slice)
{
    ts_list *steps = &b->lists[TS_STEPS];
    const ts_slice_step *all = steps->items;
    const int64_t count = steps->count - slice->step;
    if (slice->step < count ||
        memcmp(all + slice->step - count, all + slice->step, (size_t)count * sizeof *all) != 0)
        return;
    slice->step -= (unsigned)count;
    steps->count -= count;
}

/* Room for whatever a slice of this many entries may add, and for the ends of the lists. */
static ts_status make_room(builder *b, int64_t entries, ts_error *err)
{
    b->spare.count = 0;
    ts_status status = ts_list_reserve(&b->spare, entries + TS_SLICE, err);
    for (int s = 0; !status && s < TS_SECTIONS; s++) {
        status = ts_list_reserve(&b->lists[s], (s < TS_TAILS ? entries * 2 / 3 : entries) + 2, err);
        if (b->lists[s].count + entries >= UINT32_MAX)
            return TS_FAIL(err, TS_INVALID,
                           "the matrix has too many entries for one rank or device");
    }
    return status;
}

static void begin_chunk(builder *b, int64_t row)
{
    *(ts_chunk *)ts_list_extend(&b->lists[TS_CHUNKS], 1) =
        (ts_chunk){.row = row, .tail = b->lists[TS_TAILS].count};
    b->chunk_work = b->work;
}

static ts_status add_slice(builder *b, int64_t row, ts_error *err)
{
    const ts_csr *a = b->a;
    const int64_t end = least(row + TS_SLICE, a->end - a->begin);
    const int64_t entries = a->starts[end] - a->starts[row];
    const ts_status status = make_room(b, entries, err);
    if (status) return status;
    if (row == 0 || b->work - b->chunk_work >= CHUNK_WORK) begin_chunk(b, row);
    b->work += entries + TS_SLICE;
    if (b->sifts) memset(b->tallies, 0, sizeof b->tallies);
    lane lanes[TS_SLICE];
    for (int l = 0; l < TS_SLICE; l++) lanes[l] = open_lane(b, row + l);
    ts_slice slice = {.step = (unsigned)b->lists[TS_STEPS].count,
                      .offsets = (unsigned)b->lists[TS_OFFSETS].count};
    slice.runs = add_runs(b, row, lanes);
    add_gathers(b, row, lanes, &slice);
    b->sifts = slice.gathers > 1;
    share_steps(b, &slice);
    *(ts_slice *)ts_list_extend(&b->lists[TS_SLICES], 1) = slice;
    for (int l = 0; l < TS_SLICE; l++)
        for (int64_t s = slice.gathers; s < lanes[l].spares; s++)
            add_loose(b, TS_TAILS, row + l, lanes[l].spare[s]);
    return row % 65536 ? TS_OK : ts_poll_interrupt(err);
}

static int by_value(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

/* Turns the border's columns into places among the ghosts. */
static ts_status number_ghosts(const ts_list *border, ts_list *ghosts, ts_error *err)
{
    const ts_status status = ts_list_reserve(ghosts, border->count, err);
    if (status) return status;
    int32_t *columns = border->items, *sorted = ghosts->items;
    memcpy(sorted, columns, (size_t)border->count * sizeof *sorted);
    qsort(sorted, (size_t)border->count, sizeof *sorted, by_value);
    for (int64_t k = 0; k < border->count; k++)
        if (k == 0 || sorted[k] != sorted[ghosts->count - 1]) sorted[ghosts->count++] = sorted[k];
    for (int64_t k = 0; k < border->count; k++) {
        const int32_t *found =
            bsearch(&columns[k], sorted, (size_t)ghosts->count, sizeof *sorted, by_value);
        columns[k] = (int32_t)(found - sorted);
    }
    return TS_OK;
}

static ts_status pack(builder *b, ts_device *device, ts_sliced *out, ts_error *err)
{
    begin_chunk(b, out->rows);
    for (int s = TS_TAILS; s <= TS_BORDER; s += TS_BORDER - TS_TAILS)
        *(ts_loose_row *)ts_list_extend(&b->lists[s], 1) =
            (ts_loose_row){.start = (unsigned)b->lists[s + 1].count};
    int64_t bytes = 0;
    for (int s = 0; s < TS_SECTIONS; s++) {
        out->at[s] = bytes, out->counts[s] = b->lists[s].count;
        bytes += (out->counts[s] * (int64_t)b->lists[s].size + TS_ALIGNMENT - 1) & -TS_ALIGNMENT;
    }
    const ts_status status = ts_array_new_on(device, TS_U8, 1, &bytes, &out->memory, err);
    if (status || ts_array_fetch(&out->memory, err)) return status ? status : TS_NO_MEMORY;
    char *memory = ts_array_acquire(&out->memory, TS_WRITE);
    for (int s = 0; s < TS_SECTIONS; s++)
        memcpy(memory + out->at[s], b->lists[s].items, (size_t)out->counts[s] * b->lists[s].size);
    out->work = b->work;
    return TS_OK;
}

ts_status ts_sliced_new(const ts_csr *rows, int64_t first_column, int64_t end_column,
                        ts_dtype dtype, ts_device *device, ts_sliced *out, ts_list *ghosts,
                        ts_error *err)
{
    const size_t size = ts_dtype_size(dtype), loose = sizeof(ts_loose_row), index = sizeof(int32_t);
    const size_t sizes[TS_SECTIONS] = {sizeof(ts_slice),
                                       sizeof(ts_slice_step),
                                       TS_SLICE * sizeof(uint16_t),
                                       TS_SLICE * size,
                                       loose,
                                       index,
                                       size,
                                       loose,
                                       index,
                                       size,
                                       sizeof(ts_chunk)};
    builder b = {rows, first_column, end_column - first_column, dtype, .spare.size = sizeof(entry)};
    for (int s = 0; s < TS_SECTIONS; s++) b.lists[s].size = sizes[s];
    *out = (ts_sliced){dtype, .rows = rows->end - rows->begin};
    *ghosts = (ts_list){.size = index};
    int64_t remembered = 1;
    while (remembered < MOST_REMEMBERED && remembered < ts_csr_count(rows)) remembered *= 2;
    b.hash_mask = (uint64_t)remembered - 1;
    b.remembered = ts_allocate_zeroed(remembered, sizeof *b.remembered, "the sparse matrix", err);
    ts_status status = b.remembered
                           ? ts_list_reserve(&b.lists[TS_SETS], ts_csr_count(rows) / 7, err)
                           : TS_NO_MEMORY;
    for (int64_t row = 0; !status && row < out->rows; row += TS_SLICE)
        status = add_slice(&b, row, err);
    if (!status) status = make_room(&b, 0, err);
    if (!status) status = number_ghosts(&b.lists[TS_BORDER + 1], ghosts, err);
    if (!status) status = pack(&b, device, out, err);
    for (int s = 0; s < TS_SECTIONS; s++) free(b.lists[s].items);
    free(b.spare.items);
    free(b.remembered);
    return status;
}

/* How the CPU goes over a patch, in vectors along its rows, and how it says what went wrong. */
#define EXPORTED(type, name, value) const type name = value
#define SCHEME int
#define OUT_OF_LINE static __attribute__((noinline, noclone)) int
#define ROLLED _Pragma("GCC unroll 1")

EXPORTED(int, suits_devices, SUITS_DEVICES);

#define ROW_FIRST(c) 0
#define ROW_ROOM(c) ((c)->call.scratch + ROW_START)
#define ALONG_ROW(i) _Pragma("omp simd") for (int i = 0; i < ROW_CELLS; i++)

TS_HELPER void load_viewed(double *q, const context *c, i64 i, i64 j, i64 k)
{
    const double *first = c->call.data + i + j * c->call.stride[1] + k * c->call.stride[2];
    EACH(f, FIELDS) q[f] = first[f * c->call.field_stride];
}

static int report(ts_mesh_call *call, const cell *p)
{
    EACH(i, 3) call->fault[i] = p->fault[i], call->place[i] = p->where[i + 1];
    call->time = p->where[0];
    return TS_TERM_FAULT;
}

/* Says what is wrong with values that were judged unfit: a quantity, or else the speed. */
static int report_unfit(ts_mesh_call *call, cell *p, const double *q)
{
    int number = 0;
    for (; number < QUANTITIES; number++) {
        call->unfit = quantity(p, number, q);
        if ((number < FIELDS && 0 * call->unfit != 0) || !has_sign(number, call->unfit)) break;
    }
    if (number == QUANTITIES) call->unfit = rate_of(p, q);
    report(call, p);
    if (p->failed) return TS_TERM_FAULT;
    call->fault[0] = number < QUANTITIES ? number : -1;
    return TS_UNFIT_VALUE;
}

#define EACH_ROW(j, k)                                                                             \
    for (int k = 0; k < PATCH_Z; k++)                                                              \
        for (int j = 0; j < PATCH_Y; j++)
#define EACH_VIEWED(c)                                                                             \
    for (int k = 0; k < (c).call.count[2]; k++)                                                    \
        for (int j = 0; j < (c).call.count[1]; j++)                                                \
            for (int i = 0; i < (c).call.count[0]; i++)

/* While a small patch is worked on, the room for its results and the next patch's values are
 * fetched, a few cache lines for each vector. */
TS_HELPER void fetch_ahead(context *c)
{
    enum { LINE = 8, MOST_NUMBERS = 1 << 14 };
    if (HAS_DIFFERENCES || HAS_DIAGNOSTIC || FIELDS * PATCH_CELLS > MOST_NUMBERS ||
        c->fetched >= FIELDS * PATCH_CELLS)
        return;
    EACH(n, (FIELDS + 3) / 4)
    {
        __builtin_prefetch(c->call.values[4] + c->fetched, 0, 2);
        __builtin_prefetch(c->call.ahead + c->fetched, 0, 2);
        c->fetched += LINE;
    }
}

/* Leaves in `most` the largest value of `work`, a function of a cell and then the other arguments,
 * over a box. A row's last vector overlaps the one before, so the work must be repeatable. A term's
 * fault is found again, and returned. */
#define SWEEP_BOX(c, most, x0, x1, y0, y1, z0, z1, work, ...)                                      \
    do {                                                                                           \
        enum { WIDTH = PATCH_X < LANES ? 1 : LANES };                                              \
        double lanes[WIDTH] = {0}, faults[WIDTH] = {0};                                            \
        const int end = x1;                                                                        \
        for (int k = z0; k < z1; k++)                                                              \
            for (int j = y0; j < y1; j++)                                                          \
                _Pragma("GCC unroll 1") for (int start = x0; start < end; start += WIDTH)          \
                {                                                                                  \
                    fetch_ahead(&(c));                                                             \
                    const int first = start < end - WIDTH ? start : end - WIDTH;                   \
                    _Pragma("omp simd") for (int lane = 0; lane < WIDTH; lane++) work##_lane(      \
                        &(c), first + lane, j, k, &lanes[lane], &faults[lane], ##__VA_ARGS__);     \
                }                                                                                  \
        double faulted = 0;                                                                        \
        EACH(lane, WIDTH) most = larger(most, lanes[lane]), faulted += faults[lane];               \
        for (int k = z0; CAN_FAULT && faulted && k < z1; k++)                                      \
            for (int j = y0; j < y1; j++)                                                          \
                for (int i = x0; i < end; i++) {                                                   \
                    cell p = cell_at(&(c), i, j, k);                                               \
                    work(&p, ##__VA_ARGS__);                                                       \
                    if (p.failed) return report(call, &p);                                         \
                }                                                                                  \
    } while (0)

#define SWEEP_ROW(c, most, y, z, ...)                                                              \
    SWEEP_BOX(c, most, 0, PATCH_X, y, y + 1, z, z + 1, __VA_ARGS__)

/* Sets the rate of the view, or says which of its cells is unfit. */
int find_rate(ts_mesh_call *call)
{
    BEGIN(c, call);
    call->rate = 0;
    EACH_VIEWED(c)
    {
        cell p = cell_at(&c, i, j, k);
        double q[FIELDS];
        load_viewed(q, &c, i, j, k);
        const double rate = judged(&p, q);
        if (p.failed || rate == TS_INFINITY) return report_unfit(call, &p, q);
        call->rate = larger(call->rate, rate);
    }
    return 0;
}

/* For an update whose largest rate was infinite, and whose results are in `values`. */
static int explain_unfit(ts_mesh_call *call, double *values, double time)
{
    call->data = values;
    call->stride[1] = PATCH_X, call->stride[2] = PATCH_X * PATCH_Y;
    call->field_stride = PATCH_CELLS;
    call->time = time;
    return find_rate(call);
}

/* What every scheme shares. It follows the settings and the user's terms, from
 * lua/tessera/amr/text.lua. A term takes its time and place as `where`. */
#define UNROLLED _Pragma("GCC unroll 256")
#define EACH(index, count) UNROLLED for (int index = 0; index < (count); index++)
#define GHOSTS(axis, layers) ((axis) < DIMENSION ? (layers) : 0)
#define PATCH(axis) ((axis) == 0 ? PATCH_X : (axis) == 1 ? PATCH_Y : PATCH_Z)
#define PATCH_CELLS ((i64)PATCH_X * PATCH_Y * PATCH_Z)
#define STRIDE(axis) ((axis) == 0 ? 1 : (axis) == 1 ? ROW : PLANE)

/* A local copy, which no store can change. */
typedef struct context {
    ts_mesh_call call;
    ts_slot slots[TS_SLOT_COUNT];
    double inverse[3], origin[3];
} context;

#define BEGIN(c, given)                                                                            \
    context c;                                                                                     \
    c.call = *(given);                                                                             \
    __builtin_memcpy(c.slots, (given)->slots, sizeof c.slots);                                     \
    EACH(axis, 3)                                                                                  \
    c.inverse[axis] = 1 / c.call.spacing[axis], c.origin[axis] = c.call.first[axis] + 0.5

typedef struct cell {
    const context *c;
    i64 i, at, plain; /* in its row, in the padded layout, and in one without gaps */
    double where[4];
    i64 fault[3];
    int failed;
} cell;

TS_HELPER cell cell_at(const context *c, int i, int j, int k)
{
    const double *low = c->call.low, *spacing = c->call.spacing;
    return (cell){c,
                  i,
                  i + (i64)j * ROW + (i64)k * PLANE,
                  i + (i64)PATCH_X * (j + (i64)k * PATCH_Y),
                  {c->call.time, low[0] + (c->origin[0] + i) * spacing[0],
                   low[1] + (c->origin[1] + j) * spacing[1],
                   low[2] + (c->origin[2] + k) * spacing[2]}};
}

#define TERM(p, name, ...) ((p)->failed |= term_##name((p)->c->slots, (p)->fault, __VA_ARGS__))

/* Lists of fields in the padded layout. List n of the scratch follows list n - 1. */
TS_HELPER double *scratch_list(const context *c, int n)
{
    return c->call.scratch + PADDED_START + (i64)n * FIELDS * FIELD_STRIDE;
}

TS_HELPER void load(double *q, const double *list)
{
    EACH(f, FIELDS) q[f] = list[f * FIELD_STRIDE];
}

TS_HELPER void store(double *list, const double *q)
{
    EACH(f, FIELDS) list[f * FIELD_STRIDE] = q[f];
}

TS_HELPER void load_viewed(double *q, const context *c, i64 i, i64 j, i64 k)
{
    const double *first = c->call.data + i + j * c->call.stride[1] + k * c->call.stride[2];
    EACH(f, FIELDS) q[f] = first[f * c->call.field_stride];
}

TS_HELPER double larger(double a, double b)
{
    return a > b ? a : b;
}

TS_HELPER double smaller(double a, double b)
{
    return a < b ? a : b;
}

/* The unknowns, and then what is derived from them. */
TS_HELPER double quantity(cell *p, int number, const double *q)
{
    double value = q[number < FIELDS ? number : 0];
    if (number >= FIELDS) TERM(p, derived, number - FIELDS, q, &value);
    return value;
}

TS_HELPER int has_sign(int number, double value)
{
    return IS_POSITIVE(number) ? value > 0 : IS_NONNEGATIVE(number) ? value >= 0 : 1;
}

TS_HELPER int is_admissible(cell *p, const double *q)
{
    int admissible = 1;
    EACH(n, QUANTITIES)
    if (IS_POSITIVE(n) || IS_NONNEGATIVE(n)) admissible &= has_sign(n, quantity(p, n, q));
    return admissible;
}

TS_HELPER double rate_of(cell *p, const double *q)
{
    double rate = 0, speed = 0;
    EACH(axis, DIMENSION)
    {
        TERM(p, max_speed, axis, q, p->where, &speed);
        rate += fabs(speed) * p->c->inverse[axis];
    }
    return rate;
}

/* A cell's rate, or infinity if its values cannot be stepped. */
TS_HELPER double judged(cell *p, const double *q)
{
    double rate = rate_of(p, q);
    EACH(f, FIELDS) rate += 0 * q[f];
    int fit = rate == rate;
    EACH(n, QUANTITIES) if (IS_POSITIVE(n)) fit &= quantity(p, n, q) > 0;
    return fit ? rate : TS_INFINITY;
}

/* Ends a cell's step, and returns its rate. */
TS_HELPER double finished(cell *p, double *q)
{
    TERM(p, project, q);
    EACH(f, FIELDS) p->c->call.values[4][p->plain + f * PATCH_CELLS] = q[f];
    return judged(p, q);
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
        if ((number < FIELDS && 0 * call->unfit != 0) ||
            (IS_POSITIVE(number) && !(call->unfit > 0)))
            break;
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

/* Over the patch, and `before` and `after` more layers along each axis. */
#define SWEEP(c, most, before, after, ...)                                                         \
    SWEEP_BOX(c, most, -before(0), PATCH_X + after(0), -before(1), PATCH_Y + after(1), -before(2), \
              PATCH_Z + after(2), __VA_ARGS__)
#define SWEEP_ROW(c, most, y, z, ...)                                                              \
    SWEEP_BOX(c, most, 0, PATCH_X, y, y + 1, z, z + 1, __VA_ARGS__)

/* Defines a function for SWEEP. A cell is made outside the vector loop's own text, where its fields
 * would be taken for arrays. */
#define WORK(work, parameters, arguments)                                                          \
    TS_HELPER double work(cell *p UNPACK parameters);                                              \
    TS_HELPER void work##_lane(const context *c, int i, int j, int k, double *most,                \
                               double *faults UNPACK parameters)                                   \
    {                                                                                              \
        cell p = cell_at(c, i, j, k);                                                              \
        *most = larger(work(&p UNPACK arguments), *most);                                          \
        if (CAN_FAULT) *faults += p.failed;                                                        \
    }                                                                                              \
    TS_HELPER double work(cell *p UNPACK parameters)
#define UNPACK(...) , ##__VA_ARGS__

#define NO_LAYERS(axis) 0
#define ONE_LAYER(axis) GHOSTS(axis, 1)
#define TWO_LAYERS(axis) GHOSTS(axis, 2)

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

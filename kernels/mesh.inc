/* What every scheme shares. It follows the settings and the user's terms, from
 * lua/tessera/amr/text.lua; mesh_cpu.inc or mesh_device.inc comes next, with the target's sweeps. A
 * term takes its time and place as `where`. */
#if ON_DEVICE
#define UNROLLED TS_UNROLL
#else
#define UNROLLED _Pragma("GCC unroll 256")
#endif
#define EACH(index, count) UNROLLED for (int index = 0; index < (count); index++)
#define GHOSTS(axis, layers) ((axis) < DIMENSION ? (layers) : 0)
#define PATCH(axis) ((axis) == 0 ? PATCH_X : (axis) == 1 ? PATCH_Y : PATCH_Z)
#define PATCH_CELLS ((i64)PATCH_X * PATCH_Y * PATCH_Z)
#define STRIDE(axis) ((axis) == 0 ? 1 : (axis) == 1 ? ROW : PLANE)

/* A local copy, which no store can change. */
typedef struct context {
    ts_mesh_call call;
    TS_OWN_SLOTS(slots);
    double inverse[3], origin[3];
    i64 fetched; /* numbers of each list that the CPU fetches ahead */
} context;

#define BEGIN(c, given)                                                                            \
    context c;                                                                                     \
    c.call = *(given), c.fetched = 0;                                                              \
    TS_TAKE_SLOTS(c.slots, (given)->slots);                                                        \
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
    const cell p = {c,
                    ROW_CELLS > 1 ? i : 0,
                    i + (i64)j * ROW + (i64)k * PLANE,
                    i + (i64)PATCH_X * (j + (i64)k * PATCH_Y),
                    {c->call.time, low[0] + (c->origin[0] + i) * spacing[0],
                     low[1] + (c->origin[1] + j) * spacing[1],
                     low[2] + (c->origin[2] + k) * spacing[2]}};
    return p;
}

#define TERM(p, name, ...) ((p)->failed |= term_##name((p)->c->slots, (p)->fault, __VA_ARGS__))

/* Lists of fields in the padded layout. List n of the scratch follows list n - 1. */
TS_HELPER TS_GLOBAL double *scratch_list(const context *c, int n)
{
    return c->call.scratch + PADDED_START + (i64)n * FIELDS * FIELD_STRIDE;
}

TS_HELPER void load(double *q, TS_GLOBAL const double *list)
{
    EACH(f, FIELDS) q[f] = list[f * FIELD_STRIDE];
}

TS_HELPER void store(TS_GLOBAL double *list, const double *q)
{
    EACH(f, FIELDS) list[f * FIELD_STRIDE] = q[f];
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

/* Over the patch, and `before` and `after` more layers along each axis. */
#define SWEEP(c, most, before, after, ...)                                                         \
    SWEEP_BOX(c, most, -before(0), PATCH_X + after(0), -before(1), PATCH_Y + after(1), -before(2), \
              PATCH_Z + after(2), __VA_ARGS__)

/* Defines a function for SWEEP. Each further parameter and argument has a comma before it. A cell
 * is made outside the vector loop's own text, where its fields would be taken for arrays. */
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
#define UNPACK(...) __VA_ARGS__

#define NO_LAYERS(axis) 0
#define ONE_LAYER(axis) GHOSTS(axis, 1)
#define TWO_LAYERS(axis) GHOSTS(axis, 2)

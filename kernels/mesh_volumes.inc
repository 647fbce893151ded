/* Second-order finite volumes in one stage (MUSCL-Hancock): limited slopes give each cell's values
 * on its faces, the cell's own fluxes move those half a step on, and the faces' Riemann problems
 * give the update. Products B dQ are integrated along straight paths, by the midpoint rule,
 * unless the equations have their own jump across a face. */
#if HAS_VOLUMES
#define HAS_CELL_TERMS (HAS_SOURCE || HAS_NONCONSERVATIVE)

/* The scratch's lists. Those with an axis have one for each. */
enum {
    LIMITED,
    LOWER,
    UPPER = LOWER + DIMENSION,
    FLUX = UPPER + DIMENSION,
    MIDDLE = FLUX + DIMENSION,
    SOURCE,
    INSIDE,
    JUMP = INSIDE + DIMENSION
};
EXPORTED(i64, volume_scratch,
         PADDED_START + (HAS_CELL_TERMS ? JUMP + DIMENSION : MIDDLE) * FIELDS * FIELD_STRIDE);

TS_HELPER TS_GLOBAL double *list_at(const cell *p, int n)
{
    return scratch_list(p->c, n) + p->at;
}

TS_HELPER double minmod(double a, double b)
{
    return larger(smaller(a, b), 0) + smaller(larger(a, b), 0);
}

/* The rise from a cell's centre to its upper face. */
TS_HELPER double half_slope(double before, double here, double after)
{
    const double least = minmod(here - before, after - here);
    return LIMITER == 0 ? minmod(least, (after - before) / 4) : LIMITER == 1 ? least / 2 : 0;
}

WORK(to_limited, (), ())
{
    double q[FIELDS], w[FIELDS];
    load(q, p->c->call.data + p->at);
    TERM(p, primitive, w, q);
    store(list_at(p, LIMITED), w);
    return 0;
}

TS_HELPER void reconstruct(cell *p, int axis, double *lower, double *upper)
{
    TS_GLOBAL const double *w = HAS_PRIMITIVE ? list_at(p, LIMITED) : p->c->call.data + p->at;
    double low[FIELDS], high[FIELDS];
    EACH(f, FIELDS)
    {
        TS_GLOBAL const double *u = w + f * FIELD_STRIDE;
        const double rise = half_slope(u[-STRIDE(axis)], *u, u[STRIDE(axis)]);
        lower[f] = low[f] = *u - rise, upper[f] = high[f] = *u + rise;
    }
    if (HAS_PRIMITIVE) TERM(p, conserved, lower, low), TERM(p, conserved, upper, high);
}

WORK(store_faces, (), ())
{
    EACH(axis, DIMENSION)
    {
        double lower[FIELDS], upper[FIELDS];
        reconstruct(p, axis, lower, upper);
        store(list_at(p, LOWER + axis), lower), store(list_at(p, UPPER + axis), upper);
    }
    return 0;
}

TS_HELPER void flux_on_face(cell *p, int axis, double side, const double *q, double *flux)
{
    double where[4];
    EACH(i, 4) where[i] = p->where[i] + (i == axis + 1 ? side * p->c->call.spacing[axis] : -0.0);
    TERM(p, flux, axis, flux, q, where);
}

/* Adds `weight` times what sources and products do within the cell. */
TS_HELPER void add_cell_terms(const cell *p, double weight, double *change)
{
    EACH(f, FIELDS)
    {
        if (HAS_SOURCE) change[f] += weight * list_at(p, SOURCE)[f * FIELD_STRIDE];
        EACH(axis, HAS_NONCONSERVATIVE * DIMENSION)
        change[f] -= weight * p->c->inverse[axis] * list_at(p, INSIDE + axis)[f * FIELD_STRIDE];
    }
}

/* A cell with a face that would be unfit falls back to first order. Where a quantity may vanish,
 * so does one whose face would outrun the step, as a speed is often divided by that quantity. */
WORK(predict, (), ())
{
    const double half_step = p->c->call.dt / 2;
    double q[FIELDS], change[FIELDS], faces[DIMENSION][2][FIELDS], flux[2][FIELDS];
    load(q, p->c->call.data + p->at);
    EACH(f, FIELDS) change[f] = -0.0;
    EACH(axis, DIMENSION)
    {
        reconstruct(p, axis, faces[axis][0], faces[axis][1]);
        EACH(side, 2 * HAS_FLUX) flux_on_face(p, axis, side - 0.5, faces[axis][side], flux[side]);
        EACH(f, FIELDS * HAS_FLUX)
        change[f] -= half_step * p->c->inverse[axis] * (flux[1][f] - flux[0][f]);
    }
    add_cell_terms(p, half_step, change);
    int fit = !p->c->call.choice;
    EACH(face, 2 * DIMENSION)
    {
        EACH(f, FIELDS) faces[face / 2][face % 2][f] += change[f];
        fit &= is_admissible(p, faces[face / 2][face % 2]);
        if (HAS_NONNEGATIVE) fit &= rate_of(p, faces[face / 2][face % 2]) * half_step <= 0.5;
    }
    EACH(face, 2 * DIMENSION)
    EACH(f, FIELDS)
    list_at(p, (face % 2 ? UPPER : LOWER) + face / 2)[f * FIELD_STRIDE] =
        fit ? faces[face / 2][face % 2][f] : q[f];
    EACH(f, FIELDS * HAS_CELL_TERMS)
    list_at(p, MIDDLE)[f * FIELD_STRIDE] = fit ? q[f] + change[f] : q[f];
    return 0;
}

TS_HELPER void rusanov(cell *p, int axis, const double *left, const double *right, double *flux)
{
    double from_left[FIELDS], from_right[FIELDS], speeds[2];
    TERM(p, flux, axis, from_left, left, p->where),
        TERM(p, flux, axis, from_right, right, p->where);
    TERM(p, max_speed, axis, left, p->where, &speeds[0]),
        TERM(p, max_speed, axis, right, p->where, &speeds[1]);
    const double speed = larger(fabs(speeds[0]), fabs(speeds[1]));
    EACH(f, FIELDS) flux[f] = (from_left[f] + from_right[f] - speed * (right[f] - left[f])) / 2;
}

/* Through the cell's lower face, times dt / dx. */
WORK(solve_face, (, int axis), (, axis))
{
    double left[FIELDS], right[FIELDS], flux[FIELDS];
    load(left, list_at(p, UPPER + axis) - STRIDE(axis));
    load(right, list_at(p, LOWER + axis));
    p->where[0] += p->c->call.dt / 2;
    p->where[axis + 1] -= p->c->call.spacing[axis] / 2;
    if (HAS_RIEMANN)
        TERM(p, riemann, axis, flux, left, right, p->where);
    else
        rusanov(p, axis, left, right, flux);
    EACH(f, FIELDS) flux[f] *= p->c->call.dt * p->c->inverse[axis];
    store(list_at(p, FLUX + axis), flux);
    if (HAS_JUMP)
        TERM(p, jump, axis, flux, left, right, p->where), store(list_at(p, JUMP + axis), flux);
    return 0;
}

WORK(find_source, (, TS_GLOBAL const double *values, double later), (, values, later))
{
    double q[FIELDS], source[FIELDS];
    load(q, values + p->at);
    p->where[0] += later;
    TERM(p, source, source, q, p->where);
    store(list_at(p, SOURCE), source);
    return 0;
}

/* B((a + b) / 2) (to - from), for lists that are given with any shift that they need. */
typedef struct path {
    TS_GLOBAL const double *a, *b, *from, *to;
    TS_GLOBAL double *out;
    double later, shift;
} path;

WORK(find_product, (, int axis, const path *way), (, axis, way))
{
    double q[FIELDS], dq[FIELDS], product[FIELDS];
    EACH(f, FIELDS)
    {
        const i64 at = p->at + f * FIELD_STRIDE;
        q[f] = (way->a[at] + way->b[at]) / 2, dq[f] = way->to[at] - way->from[at];
    }
    p->where[0] += way->later;
    p->where[axis + 1] += way->shift * p->c->call.spacing[axis];
    TERM(p, nonconservative, axis, product, q, dq, p->where);
    store(way->out + p->at, product);
    return 0;
}

/* These terms can be huge, so each is compiled once, and called for every use. */
OUT_OF_LINE sweep_sources(ts_mesh_call *call, TS_GLOBAL const double *values, double later)
{
    BEGIN(c, call);
    double unused = 0;
    SWEEP(c, unused, ONE_LAYER, ONE_LAYER, find_source, values, later);
    return 0;
}

#define BEFORE_PATH(other) ((other) == axis && way.shift ? 0 : ONE_LAYER(other))
#define PRODUCTS_ALONG(name, along)                                                                \
    OUT_OF_LINE name(ts_mesh_call *call, path way)                                                 \
    {                                                                                              \
        BEGIN(c, call);                                                                            \
        enum { axis = (along) < DIMENSION ? (along) : 0 };                                         \
        double unused = 0;                                                                         \
        SWEEP(c, unused, BEFORE_PATH, ONE_LAYER, find_product, axis, &way);                        \
        return 0;                                                                                  \
    }
PRODUCTS_ALONG(products_x, 0)
PRODUCTS_ALONG(products_y, 1)
PRODUCTS_ALONG(products_z, 2)

TS_HELPER int sweep_products(ts_mesh_call *call, int axis, path way)
{
    return axis == 0   ? products_x(call, way)
           : axis == 1 ? products_y(call, way)
                       : products_z(call, way);
}

TS_HELPER int sweep_cell_terms(ts_mesh_call *call, const context *c, TS_GLOBAL const double *q,
                               double later)
{
    int failed = HAS_SOURCE ? sweep_sources(call, q, later) : 0;
    EACH(axis, HAS_NONCONSERVATIVE * DIMENSION)
    {
        TS_GLOBAL const double *lower = scratch_list(c, LOWER + axis),
                               *upper = scratch_list(c, UPPER + axis);
        const path inside = {q, q, lower, upper, scratch_list(c, INSIDE + axis), later, 0};
        const path across = {upper - STRIDE(axis),
                             lower,
                             upper - STRIDE(axis),
                             lower,
                             scratch_list(c, JUMP + axis),
                             later,
                             -0.5};
        if (!failed) failed = sweep_products(call, axis, inside);
        if (!failed && later && !HAS_JUMP) failed = sweep_products(call, axis, across);
    }
    return failed;
}

WORK(finish_cell, (), ())
{
    const double dt = p->c->call.dt;
    double q[FIELDS], change[FIELDS];
    load(q, p->c->call.data + p->at);
    EACH(f, FIELDS)
    {
        change[f] = -0.0;
        EACH(axis, DIMENSION)
        {
            TS_GLOBAL const double *flux = list_at(p, FLUX + axis) + f * FIELD_STRIDE;
            TS_GLOBAL const double *jump = list_at(p, JUMP + axis) + f * FIELD_STRIDE;
            change[f] -= flux[STRIDE(axis)] - *flux;
            if (HAS_NONCONSERVATIVE)
                change[f] -= dt / 2 * p->c->inverse[axis] * (jump[STRIDE(axis)] + *jump);
        }
    }
    add_cell_terms(p, dt, change);
    EACH(f, FIELDS) q[f] += change[f];
    p->where[0] += dt;
    return finished(p, q);
}

TS_HELPER TS_GLOBAL double *keep_fluxes(const context *c, int axis, TS_GLOBAL double *out)
{
#define PLANES(along) ((along) == axis ? 3 : PATCH(along))
#define APART(along) ((along) == axis ? PATCH(along) / 2 * STRIDE(along) : STRIDE(along))
    for (int f = 0; f < FIELDS; f++)
        for (int k = 0; k < PLANES(2); k++)
            for (int j = 0; j < PLANES(1); j++)
                for (int i = 0; i < PLANES(0); i++)
                    *out++ = scratch_list(
                        c,
                        FLUX + axis)[f * FIELD_STRIDE + i * APART(0) + j * APART(1) + k * APART(2)];
    return out;
}

#define X_FACE(axis) ((axis) == 0)
#define Y_FACE(axis) ((axis) == 1)
#define Z_FACE(axis) ((axis) == 2)

/* How many times the update below sweeps the patch. */
EXPORTED(int, volume_sweeps,
         HAS_PRIMITIVE + 2 * HAS_SOURCE + HAS_NONCONSERVATIVE * (1 + (3 - HAS_JUMP) * DIMENSION) +
             DIMENSION + 2);

SCHEME update_volumes(ts_mesh_call *call)
{
    BEGIN(c, call);
    double unused = 0, rate = 0;
    int failed = 0;
    if (HAS_PRIMITIVE) SWEEP(c, unused, TWO_LAYERS, TWO_LAYERS, to_limited);
    if (HAS_NONCONSERVATIVE) SWEEP(c, unused, ONE_LAYER, ONE_LAYER, store_faces);
    if (HAS_CELL_TERMS && (failed = sweep_cell_terms(call, &c, c.call.data, 0))) return failed;
    SWEEP(c, unused, ONE_LAYER, ONE_LAYER, predict);
    SWEEP(c, unused, NO_LAYERS, X_FACE, solve_face, 0);
    if (DIMENSION > 1) SWEEP(c, unused, NO_LAYERS, Y_FACE, solve_face, 1);
    if (DIMENSION > 2) SWEEP(c, unused, NO_LAYERS, Z_FACE, solve_face, 2);
    if (HAS_CELL_TERMS &&
        (failed = sweep_cell_terms(call, &c, scratch_list(&c, MIDDLE), c.call.dt / 2)))
        return failed;
    SWEEP(c, rate, NO_LAYERS, NO_LAYERS, finish_cell);
    TS_GLOBAL double *kept = c.call.fluxes;
    EACH(axis, DIMENSION) if (LEVELS > 1 && kept) kept = keep_fluxes(&c, axis, kept);
    call->rate = rate;
    return rate < TS_INFINITY ? 0 : explain_unfit(call, c.call.values[4], c.call.time + c.call.dt);
}
#endif

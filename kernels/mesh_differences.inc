/* A stage of classical RK4 on fourth-order differences, a row at a time. */
#if HAS_DIFFERENCES
enum { SOMMERFELD_LAYERS = 3 };

typedef struct constants {
    double dissipation, speed, centre[3];
} constants;

WORK(store_fluxes, (, int axis), (, axis))
{
    double q[FIELDS], flux[FIELDS];
    load(q, p->c->call.data + p->at);
    TERM(p, flux, axis, flux, q, p->where);
    store(scratch_list(p->c, axis) + p->at, flux);
    return 0;
}

WORK(find_speeds, (, double typical), (, typical))
{
    double q[FIELDS];
    load(q, p->c->call.data + p->at);
    EACH(axis, DIMENSION)
    {
        double speed = typical, drift = 0;
        if (!HAS_TYPICAL_SPEED) TERM(p, max_speed, axis, q, p->where, &speed);
        TERM(p, drift, axis, q, p->where, &drift);
        row_of(p->c)->speeds[axis][p->i] = fabs(speed);
        row_of(p->c)->winds[axis][p->i] = drift < 0 ? 1 : -1;
    }
    return 0;
}

TS_HELPER void add_first_order_terms(cell *p, const double *q, const double *d, double *rates)
{
    TERM(p, source, rates, q, p->where);
    EACH(axis, DIMENSION)
    {
        double dq[FIELDS], product[FIELDS];
        EACH(f, FIELDS * HAS_NONCONSERVATIVE) dq[f] = d[DERIVATIVE(f, FIRST + axis)];
        TERM(p, nonconservative, axis, product, q, dq, p->where);
        EACH(f, FIELDS * HAS_NONCONSERVATIVE) rates[f] -= product[f];
        EACH(f, FIELDS * HAS_FLUX)
        rates[f] -= centred(scratch_list(p->c, axis) + p->at + f * FIELD_STRIDE, STRIDE(axis)) *
                    (p->c->inverse[axis] / 12);
    }
}

WORK(find_rates, (), ())
{
    const double *d = row_of(p->c)->derivatives + p->i;
    double q[FIELDS], rates[FIELDS];
    load(q, p->c->call.data + p->at);
    EACH(f, FIELDS) rates[f] = 0;
    if (HAS_RHS)
        TERM(p, rhs, rates, q, d, p->where);
    else
        add_first_order_terms(p, q, d, rates);
    EACH(f, FIELDS) row_of(p->c)->rates[f][p->i] = rates[f];
    return 0;
}

/* How many cells lie between this one and a radiating side, along an axis. */
TS_HELPER int depth_from(const context *c, int axis, int upper, int index)
{
    const int radiates = (c->call.sides & SOMMERFELD_SIDES) >> (2 * axis + upper) & 1;
    return !radiates ? SOMMERFELD_LAYERS : upper ? PATCH(axis) - 1 - index : index;
}

TS_HELPER int is_outer(const context *c, int axis, int index)
{
    return (depth_from(c, axis, 0, index) < SOMMERFELD_LAYERS) |
           (depth_from(c, axis, 1, index) < SOMMERFELD_LAYERS);
}

/* Sommerfeld's du/dt = -v du/dr - v (d - 1) / 2 (u - u0) / r, as weights of five cells an axis. */
typedef struct radiation {
    double weights[3][5][ROW_CELLS], decay[ROW_CELLS], outer[ROW_CELLS];
} radiation;

TS_HELPER void weigh_radiation(const context *c, const constants *given, int i, int j, int k,
                               radiation *out)
{
    const int at[3] = {ROW_FIRST(c) + i, j, k};
    const cell p = cell_at(c, at[0], j, k);
    double x[3], squares = 0;
    EACH(axis, DIMENSION)
    {
        x[axis] = RADIAL_AXES >> axis & 1 ? p.where[axis + 1] - given->centre[axis] : 0;
        squares += x[axis] * x[axis];
    }
    const double scale = -row_of(c)->speeds[0][i] / sqrt(squares);
    out->decay[i] = scale * (RADIAL_AXES % 2 + RADIAL_AXES / 2 % 2 + RADIAL_AXES / 4 - 1) / 2;
    out->outer[i] = is_outer(c, 0, at[0]) | is_outer(c, 1, j) | is_outer(c, 2, k);
    EACH(axis, DIMENSION)
    {
        const double low = depth_from(c, axis, 0, at[axis]) == 0;
        const double high = depth_from(c, axis, 1, at[axis]) == 0, inner = 1 - low - high;
        const double w = scale * x[axis] * c->inverse[axis] / 2;
        out->weights[axis][0][i] = w * high;
        out->weights[axis][1][i] = w * (-4 * high - inner);
        out->weights[axis][2][i] = w * 3 * (high - low);
        out->weights[axis][3][i] = w * (4 * low + inner);
        out->weights[axis][4][i] = w * -low;
    }
}

TS_HELPER void radiate_cell(row *r, const radiation *way, TS_GLOBAL const double *u, double far,
                            int f, int i)
{
    double rate = way->decay[i] * (u[i] - far);
    EACH(axis, DIMENSION)
    EACH(n, 5) rate += way->weights[axis][n][i] * (u[i + (n - 2) * STRIDE(axis)] - far);
    const double usual = r->rates[f][i], damping = r->damping[f][i];
    r->rates[f][i] = way->outer[i] != 0 ? rate : usual;
    r->damping[f][i] = way->outer[i] != 0 ? 0 : damping;
}

TS_HELPER void radiate_row(const context *c, const constants *given, const double *far, int j,
                           int k)
{
    if (!(c->call.sides & SOMMERFELD_SIDES & 3) && !is_outer(c, 1, j) && !is_outer(c, 2, k)) return;
    radiation way;
    ALONG_ROW(i) weigh_radiation(c, given, i, j, k, &way);
    EACH_FIELD(f)
    {
        TS_GLOBAL const double *u = field_in_row(c, f, j, k);
        ALONG_ROW(i) radiate_cell(row_of(c), &way, u, far[f], f, i);
    }
}

/* The first three slopes are found again in the inputs that they made. The last stage leaves its
 * result in the row's rates. */
TS_HELPER void advance_row(const context *c, int j, int k)
{
    row *r = row_of(c);
    TS_GLOBAL double *const *v = c->call.values;
    const double dt = c->call.dt, part = c->call.stage == 2 ? dt : dt / 2;
    EACH_FIELD(f)
    {
        const i64 at = f * PATCH_CELLS + ROW_FIRST(c) + PATCH_X * (j + (i64)k * PATCH_Y);
        TS_GLOBAL const double *start = v[0] + at, *a = v[1] + at, *b = v[2] + at, *d = v[3] + at;
        TS_GLOBAL double *next = v[c->call.stage + 1] + at;
        double *rates = r->rates[f];
        if (c->call.stage < 3) {
            ALONG_ROW(i) next[i] = start[i] + part * (rates[i] + r->damping[f][i]);
            continue;
        }
        ALONG_ROW(i)
        rates[i] = start[i] +
                   (((a[i] - start[i]) + 2 * (b[i] - start[i]) + (d[i] - start[i])) * (1.0 / 3) +
                    dt / 6 * (rates[i] + r->damping[f][i]));
    }
}

WORK(finish_step, (), ())
{
    double q[FIELDS];
    EACH(f, FIELDS) q[f] = row_of(p->c)->rates[f][p->i];
    return finished(p, q);
}

#define FLUX_X(axis) (2 * ((axis) == 0))
#define FLUX_Y(axis) (2 * ((axis) == 1))
#define FLUX_Z(axis) (2 * ((axis) == 2))

/* How many times the update below sweeps the patch, the rows included. */
EXPORTED(int, difference_sweeps, FLUX_LISTS + 1);

SCHEME update_differences(ts_mesh_call *call)
{
    BEGIN(c, call);
    double unused = 0, rate = 0, far[FIELDS] = {0};
    constants given;
    cell origin = cell_at(&c, 0, 0, 0);
    TERM(&origin, constants, (double *)&given);
    if (TERM(&origin, background, far)) return report(call, &origin);
    if (FLUX_LISTS > 0) SWEEP(c, unused, FLUX_X, FLUX_X, store_fluxes, 0);
    if (FLUX_LISTS > 1) SWEEP(c, unused, FLUX_Y, FLUX_Y, store_fluxes, 1);
    if (FLUX_LISTS > 2) SWEEP(c, unused, FLUX_Z, FLUX_Z, store_fluxes, 2);
    EACH_ROW(y, z)
    {
        SWEEP_ROW(c, unused, y, z, find_speeds, given.speed);
        differentiate_row(&c, y, z, given.dissipation);
        SWEEP_ROW(c, unused, y, z, find_rates);
        if (SOMMERFELD_SIDES) radiate_row(&c, &given, far, y, z);
        advance_row(&c, y, z);
        if (c.call.stage == 3) SWEEP_ROW(c, rate, y, z, finish_step);
    }
    if (c.call.stage < 3) return 0;
    call->rate = rate;
    return rate < TS_INFINITY ? 0 : explain_unfit(call, c.call.values[4], c.call.time);
}
#endif

/* Fourth-order derivatives of a row of ROW_CELLS cells. The terms read them at DERIVATIVE(field,
 * kind) plus the cell's place in the row; WANTED has the kinds that they read of each field, as
 * bits. */
#if HAS_DIFFERENCES || HAS_DIAGNOSTIC
enum { FIRST, UPWIND = 3, SECOND = 6, MIXED = 9 };
TS_CONSTANT unsigned short wanted[FIELDS] = {WANTED};

typedef struct row {
    double derivatives[DERIVATIVE(FIELDS, 0)];
    double rates[FIELDS][ROW_CELLS], damping[FIELDS][ROW_CELLS];
    double speeds[3][ROW_CELLS], winds[3][ROW_CELLS]; /* a wind is 1 or -1 */
} row;

#if FIELDS <= 8
#define EACH_FIELD(f) EACH(f, FIELDS)
#else
#define EACH_FIELD(f) ROLLED for (int f = 0; f < FIELDS; f++)
#endif

/* On the CPU, the row follows a list for the flux along each axis. */
enum { ROW_START = PADDED_START + FLUX_LISTS * FIELDS * FIELD_STRIDE };
EXPORTED(i64, difference_scratch, ROW_START + sizeof(row) / sizeof(double));

TS_HELPER row *row_of(const context *c)
{
    return (row *)ROW_ROOM(c);
}

TS_HELPER TS_GLOBAL const double *field_in_row(const context *c, int f, int j, int k)
{
    return c->call.data + f * FIELD_STRIDE + ROW_FIRST(c) + j * ROW + k * PLANE;
}

/* Times 12 dx. */
TS_HELPER double centred(TS_GLOBAL const double *u, i64 apart)
{
    return 8 * (u[apart] - u[-apart]) - (u[2 * apart] - u[-2 * apart]);
}

/* The two lopsided derivatives are their mean, plus or minus a part of the sixth difference that
 * Kreiss and Oliger damp with. Differences from the centre leave a constant exactly alone. */
TS_HELPER void differentiate_along(const context *c, TS_GLOBAL const double *u, int f, int axis,
                                   int i, double damping)
{
    row *r = row_of(c);
    const i64 s = STRIDE(axis);
    const double inverse = c->inverse[axis], twice = 2 * *u;
    const double near = u[s] + u[-s] - twice, far = u[2 * s] + u[-2 * s] - twice;
    const double rise = u[s] - u[-s], long_rise = u[2 * s] - u[-2 * s];
    double *d = r->derivatives + i;
    if (ANY_WANTED >> (FIRST + axis) & 1)
        d[DERIVATIVE(f, FIRST + axis)] = (8 * rise - long_rise) * (inverse / 12);
    if (ANY_WANTED >> (SECOND + axis) & 1)
        d[DERIVATIVE(f, SECOND + axis)] = (16 * near - far) * (inverse * inverse / 12);
    if (HAS_DIAGNOSTIC) return;
    const double sixth = u[3 * s] + u[-3 * s] - twice - 6 * far + 15 * near;
    if (ANY_WANTED >> (UPWIND + axis) & 1)
        d[DERIVATIVE(f, UPWIND + axis)] =
            (u[3 * s] - u[-3 * s] - 6 * long_rise + 21 * rise + r->winds[axis][i] * sixth) *
            (inverse / 24);
    r->damping[f][i] =
        (axis ? r->damping[f][i] : -0.0) + damping * inverse / 64 * r->speeds[axis][i] * sixth;
}

TS_HELPER void differentiate_cell(const context *c, TS_GLOBAL const double *u, int f, int i,
                                  double damping)
{
    EACH(axis, DIMENSION) differentiate_along(c, u + i, f, axis, i, damping);
}

TS_HELPER void differentiate_row(const context *c, int j, int k, double damping)
{
    EACH_FIELD(f)
    {
        TS_GLOBAL const double *u = field_in_row(c, f, j, k);
        ALONG_ROW(i) differentiate_cell(c, u, f, i, damping);
        EACH(pair, 3) /* xy, xz, yz */
        {
            const int a = pair / 2, b = 1 + (pair > 0);
            const i64 s = STRIDE(a), t = STRIDE(b);
            if (!((wanted[f] & ANY_WANTED) >> (MIXED + pair) & 1)) continue;
            ALONG_ROW(i)
            row_of(c)->derivatives[DERIVATIVE(f, MIXED + pair) + i] =
                (8 * (centred(u + i + t, s) - centred(u + i - t, s)) -
                 (centred(u + i + 2 * t, s) - centred(u + i - 2 * t, s))) *
                (c->inverse[a] * c->inverse[b] / 144);
        }
    }
}
#endif

#if HAS_DIAGNOSTIC
WORK(diagnose_cell, (), ())
{
    double q[FIELDS], value = 0;
    load(q, p->c->call.data + p->at);
    TERM(p, diagnostic, q, row_of(p->c)->derivatives + p->i, p->where, &value);
    p->c->call.values[0][p->plain] = value;
    return 0;
}

int diagnose(ts_mesh_call *call)
{
    BEGIN(c, call);
    double unused = 0;
    EACH_ROW(y, z)
    {
        differentiate_row(&c, y, z, 0);
        SWEEP_ROW(c, unused, y, z, diagnose_cell);
    }
    return 0;
}
#endif

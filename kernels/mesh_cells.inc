/* A mesh's work on views of any size: initial and boundary values, flags, and output. */
TS_HELPER void store_viewed(const context *c, i64 i, i64 j, i64 k, const double *q)
{
    double *first = c->call.data + i + j * c->call.stride[1] + k * c->call.stride[2];
    EACH(f, FIELDS) first[f * c->call.field_stride] = q[f];
}

int set_initial(ts_mesh_call *call)
{
    BEGIN(c, call);
    EACH_VIEWED(c)
    {
        cell p = cell_at(&c, i, j, k);
        double q[FIELDS];
        if (TERM(&p, initial, q, p.where + 1)) return report(call, &p);
        if (HAS_NONNEGATIVE && !is_admissible(&p, q)) return report_unfit(call, &p, q);
        store_viewed(&c, i, j, k, q);
    }
    return 0;
}

int set_boundary(ts_mesh_call *call)
{
    BEGIN(c, call);
    EACH_VIEWED(c)
    {
        cell p = cell_at(&c, i, j, k);
        double inside[FIELDS], ghost[FIELDS];
        load_viewed(inside, &c, i, j, k);
        if (TERM(&p, boundary, c.call.choice, ghost, inside, p.where)) return report(call, &p);
        store_viewed(&c, i, j, k, ghost);
    }
    return 0;
}

const int pointwise_quantities = QUANTITIES;

int evaluate(ts_mesh_call *call)
{
    BEGIN(c, call);
    double *out = c.call.values[0];
    EACH_VIEWED(c)
    {
        cell p = cell_at(&c, i, j, k);
        double q[FIELDS];
        load_viewed(q, &c, i, j, k);
        *out++ = quantity(&p, c.call.choice, q);
        if (p.failed) return report(call, &p);
    }
    return 0;
}

#if LEVELS > 1
TS_HELPER int admits_cell(const context *c, int i, int j, int k)
{
    cell p = cell_at(c, i, j, k);
    double q[FIELDS];
    load_viewed(q, c, i, j, k);
    return is_admissible(&p, q);
}

int find_unfit(ts_mesh_call *call)
{
    BEGIN(c, call);
    int fit = 1;
    EACH_VIEWED(c) fit &= admits_cell(&c, i, j, k);
    return fit ? 0 : TS_UNFIT_VALUE;
}

#if HAS_VOLUMES && HAS_PROJECT
int project_cells(ts_mesh_call *call)
{
    BEGIN(c, call);
    EACH_VIEWED(c)
    {
        cell p = cell_at(&c, i, j, k);
        double q[FIELDS];
        load_viewed(q, &c, i, j, k);
        if (TERM(&p, project, q)) return report(call, &p);
        store_viewed(&c, i, j, k, q);
    }
    return 0;
}
#endif

#ifdef GRADIENT_OF
TS_HELPER double watched(cell *p, i64 away)
{
    double q[FIELDS];
    load(q, p->c->call.data + p->at + away);
    return quantity(p, GRADIENT_OF, q);
}

/* Cells that are refined stay so a little longer, or a front would make patches flicker. */
TS_HELPER int needs_finer(cell *p)
{
    double above, change = 0;
    TERM(p, above, &above);
    EACH(axis, DIMENSION)
    change = larger(change, fabs(watched(p, STRIDE(axis)) - watched(p, -STRIDE(axis))) / 2);
    return change >
           above * (p->c->call.choice ? 0.75 : 1) * (GRADIENT_IS_RELATIVE ? watched(p, 0) : 1);
}
#else
TS_HELPER int needs_finer(cell *p)
{
    double q[FIELDS], level = 0;
    load(q, p->c->call.data + p->at);
    TERM(p, refine, q, p->where, &level);
    return level > p->c->call.level + 1;
}
#endif

TS_HELPER int flag_of(const context *c, int i, int j, int k)
{
    cell p = cell_at(c, i, j, k);
    const int flagged = needs_finer(&p);
    return p.failed ? -1 : flagged;
}

/* The view is the part of a padded patch under one child. */
int flag_cells(ts_mesh_call *call)
{
    BEGIN(c, call);
    int low[3] = {PATCH_X, PATCH_Y, PATCH_Z}, high[3] = {0};
    for (int k = 0; k < c.call.count[2]; k++) {
        for (int j = 0; j < c.call.count[1]; j++) {
            int flags[PATCH_X / 2], any = 0;
#pragma omp simd reduction(| : any)
            for (int i = 0; i < PATCH_X / 2; i++) any |= flags[i] = flag_of(&c, i, j, k);
            for (int i = 0; any && i < PATCH_X / 2; i++) {
                cell p = cell_at(&c, i, j, k);
                if (CAN_FAULT && flags[i] < 0) return needs_finer(&p), report(call, &p);
                const int at[3] = {i, j, k};
                EACH(axis, 3)
                if (flags[i])
                    low[axis] = ts_least(low[axis], at[axis]),
                    high[axis] = -ts_least(-high[axis], -at[axis] - 1);
            }
        }
    }
    EACH(axis, 3) call->box[0][axis] = low[axis], call->box[1][axis] = high[axis];
    return 0;
}
#endif

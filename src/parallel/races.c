/* Two iterations differ in some index. For each index in turn, the test is that two accesses cannot
 * name one element while that index differs: an equation, in which each iteration has its own copy
 * of every symbol, must have no solution. An index that the kernel splits with // and % may
 * instead be told apart by its quotient and its remainder. */
#include "parallel/races.h"

#include <math.h>
#include <string.h>

#include "array/split.h"
#include "parallel/diophantine.h"

enum { MOST_TERMS = TS_MOST_UNKNOWNS / 2 - 1, UNKNOWN_INDEX = TS_MOST_SYMBOLS };

/* Symbols from UNKNOWN_INDEX on stand for an index, on each axis, that could be any. */
typedef struct linear {
    double constant;
    int count;
    bool too_large;
    struct {
        int64_t symbol;
        double coefficient;
    } terms[MOST_TERMS];
} linear;

/* What must be equal for two accesses to meet: the address, and on one layout each index. */
typedef struct meeting {
    const ts_array *arrays[2];
    bool has_halos;
    int count;
    linear sides[1 + TS_MAX_RANK][2];
} meeting;

typedef struct analysis {
    const ts_footprint *footprint;
    const ts_kernel_plan *plan;
    const ts_range *range;
} analysis;

static double coefficient_of(const linear *x, int64_t symbol)
{
    for (int i = 0; i < x->count; i++)
        if (x->terms[i].symbol == symbol) return x->terms[i].coefficient;
    return 0;
}

/* The symbol -1 is the constant. */
static void add_term(linear *x, int64_t symbol, double coefficient)
{
    int at = 0;
    while (at < x->count && x->terms[at].symbol != symbol) at++;
    x->too_large |= at == MOST_TERMS || !(fabs(coefficient) < 0x1p48);
    if (x->too_large || coefficient == 0) return;
    if (symbol < 0) {
        x->constant += coefficient;
    } else if (at == x->count) {
        x->terms[x->count].symbol = symbol;
        x->terms[x->count++].coefficient = coefficient;
    } else {
        x->terms[at].coefficient += coefficient;
    }
}

static void add_form(const analysis *a, linear *x, int64_t form, double factor)
{
    const ts_affine *f = &a->plan->forms.rows[form];
    add_term(x, -1, factor * (double)a->plan->numbers[f->constant]);
    for (const ts_term *t = a->plan->terms.rows + f->first_term, *end = t + f->term_count; t < end;
         t++)
        add_term(x, t->symbol, factor * (double)a->plan->numbers[t->coefficient]);
}

/* A loop such as (i - 1) B + 1 to i B is better seen as its start plus a count of steps. */
static bool counts_steps(const analysis *a, int64_t symbol)
{
    const ts_symbol *loop = &a->plan->symbols.rows[symbol];
    const ts_interval own = a->footprint->symbols[symbol];
    return loop->kind == TS_LOOP && ts_loop_steps(a->footprint, loop) < own.high - own.low;
}

static void count_steps(const analysis *a, linear *x)
{
    for (int64_t symbol = a->plan->symbols.count - 1; symbol >= 0; symbol--) {
        const double coefficient = coefficient_of(x, symbol);
        if (coefficient == 0 || !counts_steps(a, symbol)) continue;
        const ts_symbol *loop = &a->plan->symbols.rows[symbol];
        add_term(x, symbol, coefficient * ((double)a->plan->numbers[loop->m] - 1));
        add_form(a, x, loop->a, coefficient);
    }
}

static void add_index(const analysis *a, linear *x, const ts_element_access *access, int axis,
                      double factor)
{
    if (isinf(ts_form_interval(a->footprint, access->indices[axis]).high))
        add_term(x, UNKNOWN_INDEX + axis, factor);
    else
        add_form(a, x, access->indices[axis], factor);
}

static bool same_layout(const ts_array *x, const ts_array *y)
{
    bool same = x->offset == y->offset && x->rank == y->rank;
    for (int axis = 0; same && axis < x->rank; axis++)
        same = x->strides[axis] == y->strides[axis] && x->shape[axis] == y->shape[axis] &&
               x->strides[axis] != 0;
    return same;
}

static void describe_meeting(const analysis *a, const ts_element_access *const *accesses,
                             meeting *m)
{
    m->count = 1 + (same_layout(m->arrays[0], m->arrays[1]) ? m->arrays[0]->rank : 0);
    memset(m->sides, 0, (size_t)m->count * sizeof *m->sides);
    for (int side = 0; side < 2; side++) {
        const ts_array *array = m->arrays[side];
        add_term(&m->sides[0][side], -1, (double)array->offset);
        for (int axis = 0; axis < array->rank; axis++) {
            add_term(&m->sides[0][side], -1, -(double)array->strides[axis]);
            add_index(a, &m->sides[0][side], accesses[side], axis, (double)array->strides[axis]);
            if (m->count > 1) add_index(a, &m->sides[1 + axis][side], accesses[side], axis, 1);
        }
        for (int i = 0; i < m->count; i++) count_steps(a, &m->sides[i][side]);
    }
}

/* A symbol is first + step * x, for x from 0 to `most`. */
typedef struct progression {
    double first, step, most;
} progression;

static progression progression_of(const analysis *a, const ts_array *array, int64_t symbol)
{
    if (symbol >= UNKNOWN_INDEX) /* NOLINTNEXTLINE(*.NullDereference): such a symbol has an array */
        return (progression){1, 1, (double)array->shape[symbol - UNKNOWN_INDEX] - 1};
    if (symbol < a->range->rank)
        return (progression){(double)a->range->first[symbol], (double)a->range->step[symbol],
                             (double)a->range->count[symbol] - 1};
    if (counts_steps(a, symbol))
        return (progression){0, 1, ts_loop_steps(a->footprint, &a->plan->symbols.rows[symbol])};
    const ts_interval x = a->footprint->symbols[symbol];
    return (progression){x.low, 1, x.high - x.low};
}

static bool may_be_equal(const analysis *a, const meeting *m, const linear *sides,
                         int64_t differing)
{
    if (sides[0].too_large || sides[1].too_large) return true;
    const double shared = coefficient_of(&sides[0], differing);
    const bool paired = shared == coefficient_of(&sides[1], differing);
    ts_equation equation = {.constant = sides[0].constant - sides[1].constant};
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < sides[side].count; i++) {
            const int64_t symbol = sides[side].terms[i].symbol;
            const double coefficient = (side ? -1 : 1) * sides[side].terms[i].coefficient;
            if (paired && symbol == differing) continue;
            progression p = progression_of(a, m->arrays[side], symbol);
            if (symbol >= UNKNOWN_INDEX && m->has_halos)
                p.first -= TS_WIDEST_HALO, p.most += 2 * TS_WIDEST_HALO;
            ts_equation_add(&equation, coefficient, p.first, p.first);
            ts_equation_add(&equation, coefficient * p.step, 0, p.most);
        }
    }
    if (!paired) return ts_equation_may_hold(&equation);
    const progression p = progression_of(a, NULL, differing);
    ts_equation reversed = equation;
    ts_equation_add(&equation, shared * p.step, 1, p.most);
    ts_equation_add(&reversed, -shared * p.step, 1, p.most);
    return ts_equation_may_hold(&equation) || ts_equation_may_hold(&reversed);
}

/* A quotient or remainder of (sign * base + offset) by m. */
typedef struct division {
    int64_t base;
    double sign, offset, m;
} division;

static bool read_division(const analysis *a, int64_t symbol, bool remainder, division *out)
{
    const ts_symbol *s = &a->plan->symbols.rows[symbol];
    const bool is_quotient = s->kind == TS_QUOTIENT || s->kind == TS_SHIFTED;
    if (!(remainder ? s->kind == TS_REMAINDER : is_quotient) ||
        isinf(a->footprint->symbols[symbol].high) ||
        isinf(ts_form_interval(a->footprint, s->a).high) ||
        a->plan->forms.rows[s->a].term_count != 1)
        return false;
    const ts_affine *form = &a->plan->forms.rows[s->a];
    const ts_term *term = &a->plan->terms.rows[form->first_term];
    const int64_t *numbers = a->plan->numbers;
    *out = (division){term->symbol, (double)numbers[term->coefficient],
                      (double)numbers[form->constant], (double)numbers[s->m]};
    return fabs(out->sign) == 1;
}

/* Reads a quotient of a quotient as one quotient. */
static bool read_quotient(const analysis *a, int64_t symbol, division *out)
{
    if (!read_division(a, symbol, false, out)) return false;
    division inner;
    if (out->sign == 1 && out->offset == 0 && read_quotient(a, out->base, &inner))
        *out = (division){inner.base, inner.sign, inner.offset, inner.m * out->m};
    return true;
}

static bool same_division(division x, division y)
{
    return x.base == y.base && x.sign == y.sign && x.offset == y.offset && x.m == y.m;
}

/* Writes the base as sign * (m quotient + remainder - offset). The remainder may be -1. */
static void substitute(meeting *m, division d, int64_t quotient, int64_t remainder)
{
    for (int i = 0; i < 2 * m->count; i++) {
        linear *x = &m->sides[i / 2][i % 2];
        const double coefficient = coefficient_of(x, d.base) * d.sign;
        add_term(x, d.base, -coefficient * d.sign);
        add_term(x, quotient, coefficient * d.m);
        add_term(x, remainder, coefficient);
        add_term(x, -1, -coefficient * d.offset);
    }
}

static bool apart(const analysis *a, const meeting *m, int64_t differing, int depth);

/* Whether the accesses are apart both when the remainder differs and when the quotient does. */
static bool apart_by_division(const analysis *a, const meeting *m, int64_t remainder, division d,
                              int depth)
{
    const ts_interval base = a->footprint->symbols[d.base];
    if (base.high - base.low < d.m && apart(a, m, remainder, depth)) return true;
    division whole = d, inner, other;
    if (d.sign == 1 && d.offset == 0 && read_quotient(a, d.base, &inner))
        whole = (division){inner.base, inner.sign, inner.offset, inner.m * d.m};
    for (int64_t quotient = 0; quotient < a->plan->symbols.count; quotient++) {
        if (!read_quotient(a, quotient, &other) || !same_division(whole, other)) continue;
        meeting split = *m;
        substitute(&split, d, quotient, remainder);
        if (apart(a, &split, remainder, depth) && apart(a, &split, quotient, depth)) return true;
    }
    return false;
}

/* Whether the accesses cannot meet in two iterations where the symbol differs. */
static bool apart(const analysis *a, const meeting *m, int64_t differing, int depth)
{
    if (progression_of(a, NULL, differing).most < 1) return true;
    for (int i = m->count - 1; i >= 0; i--)
        if (!may_be_equal(a, m, m->sides[i], differing)) return true;
    division d;
    for (int64_t symbol = differing + 1;
         depth < TS_MOST_DIMENSIONS && symbol < a->plan->symbols.count; symbol++)
        if (read_division(a, symbol, true, &d) && d.base == differing &&
            apart_by_division(a, m, symbol, d, depth + 1))
            return true;
    return false;
}

/* Adds factor * (index - value) to one side. That is zero where the index has that value. */
static void add_zero(linear *x, int d, double value, double factor)
{
    add_term(x, d, factor);
    add_term(x, -1, -factor * value);
}

/* The same for accesses under tests such as i == 1. The index is replaced by its value; failing
 * that, it gets the other side's coefficient, so that v[1] reads as v[i]. */
static bool apart_where_fixed(const analysis *a, meeting m,
                              const ts_element_access *const *accesses, int differing)
{
    const int64_t *numbers = a->plan->numbers;
    const int64_t fixed[] = {accesses[0]->fixed[differing], accesses[1]->fixed[differing]};
    if (fixed[0] >= 0 && fixed[1] >= 0 && numbers[fixed[0]] == numbers[fixed[1]]) return true;
    for (int i = 0; i < 2 * m.count; i++) {
        linear *x = &m.sides[i / 2][i % 2];
        for (int d = 0; d < a->range->rank; d++) {
            const int64_t value = accesses[i % 2]->fixed[d];
            if (value >= 0) add_zero(x, d, (double)numbers[value], -coefficient_of(x, d));
        }
    }
    if (apart(a, &m, differing, 0)) return true;
    const int side = fixed[0] < 0;
    if (fixed[side] < 0) return false;
    for (int i = 0; i < m.count; i++)
        add_zero(&m.sides[i][side], differing, (double)numbers[fixed[side]],
                 coefficient_of(&m.sides[i][!side], differing));
    return apart(a, &m, differing, 0);
}

static bool ruled_out(const ts_kernel_plan *plan, const ts_element_access *access)
{
    return access->reached >= 0 && !plan->numbers[access->reached];
}

static bool may_race(const analysis *a, const ts_array *const *arrays,
                     const ts_element_access *write, const ts_element_access *other)
{
    meeting m;
    m.arrays[0] = arrays[write->array], m.arrays[1] = arrays[other->array];
    if (m.arrays[0]->storage != m.arrays[1]->storage) return false;
    if (ruled_out(a->plan, write) || ruled_out(a->plan, other)) return false;
    m.has_halos = a->plan->arrays.rows[write->array].split;
    const ts_element_access *accesses[] = {write, other};
    describe_meeting(a, accesses, &m);
    for (int d = 0; d < a->range->rank; d++)
        if (!apart(a, &m, d, 0) && !apart_where_fixed(a, m, accesses, d)) return true;
    return false;
}

bool ts_find_race(const ts_footprint *f, const ts_range *range, const ts_array *const *arrays,
                  ts_race *race)
{
    const analysis a = {f, f->plan, range};
    const ts_element_access *accesses = f->plan->accesses.rows;
    for (race->write = 0; race->write < f->plan->accesses.count; race->write++) {
        const ts_element_access *write = &accesses[race->write];
        for (race->other = 0; write->mode != TS_MODE_READ && race->other < f->plan->accesses.count;
             race->other++) {
            const ts_element_access *other = &accesses[race->other];
            const bool both_atomic = write->mode >= TS_MODE_ATOMIC && other->mode >= TS_MODE_ATOMIC;
            const bool seen = other->mode != TS_MODE_READ && race->other < race->write;
            if (!both_atomic && !seen && may_race(&a, arrays, write, other)) return true;
        }
    }
    return false;
}

bool ts_inputs_share_storage(const ts_kernel_plan *plan, const ts_array *const *arrays)
{
    for (int64_t i = 0; i < plan->arrays.count; i++)
        for (int64_t j = 0;
             plan->arrays.rows[i].modes > 1 << TS_MODE_READ && j < plan->arrays.count; j++)
            if (i != j && arrays[i]->storage == arrays[j]->storage) return true;
    return false;
}

#include "parallel/footprint.h"

#include <math.h>

static const ts_interval UNKNOWN = {-INFINITY, INFINITY}, EMPTY = {1, 0};
static const double LARGEST = 0x1p52;
enum { UNKNOWN_PASSES = 30 };

static ts_interval checked(double low, double high)
{
    return fabs(low) < LARGEST && fabs(high) < LARGEST ? (ts_interval){low, high} : UNKNOWN;
}

static ts_interval add_multiple(ts_interval sum, double factor, ts_interval x)
{
    if (sum.low > sum.high || x.low > x.high) return EMPTY;
    if (factor == 0) return sum;
    const ts_interval term = factor > 0 ? checked(factor * x.low, factor * x.high)
                                        : checked(factor * x.high, factor * x.low);
    return checked(sum.low + term.low, sum.high + term.high);
}

/* a - b, with the symbols that they share cancelled. b may be -1 for zero. */
static ts_interval difference(const ts_footprint *f, int64_t a, int64_t b)
{
    const ts_kernel_plan *plan = f->plan;
    const ts_affine none = {0}, *x = &plan->forms.rows[a],
                    *y = b < 0 ? &none : &plan->forms.rows[b];
    const double first = (double)plan->numbers[x->constant];
    const double second = b < 0 ? 0 : (double)plan->numbers[y->constant];
    ts_interval sum = add_multiple(checked(first, first), -1, checked(second, second));
    const ts_term *p = plan->terms.rows + x->first_term, *p_end = p + x->term_count;
    const ts_term *q = plan->terms.rows + y->first_term, *q_end = q + y->term_count;
    while (p < p_end || q < q_end) {
        const int64_t symbol =
            q == q_end || (p < p_end && p->symbol < q->symbol) ? p->symbol : q->symbol;
        const double plus =
            p < p_end && p->symbol == symbol ? (double)plan->numbers[p++->coefficient] : 0;
        const double minus =
            q < q_end && q->symbol == symbol ? (double)plan->numbers[q++->coefficient] : 0;
        if (fmax(fabs(plus), fabs(minus)) >= LARGEST) return UNKNOWN;
        sum = add_multiple(sum, plus - minus, f->symbols[symbol]);
    }
    return sum;
}

ts_interval ts_form_interval(const ts_footprint *f, int64_t form)
{
    return form < 0 ? UNKNOWN : difference(f, form, -1);
}

/* A limit such as min(i B, n) is no further than either of its parts. */
double ts_loop_steps(const ts_footprint *f, const ts_symbol *loop)
{
    const ts_kernel_plan *plan = f->plan;
    const double step = (double)plan->numbers[loop->m];
    const ts_affine *limit = &plan->forms.rows[loop->b];
    int64_t limits[] = {loop->b, -1, -1};
    if (limit->term_count == 1 && plan->numbers[limit->constant] == 0) {
        const ts_term *term = &plan->terms.rows[limit->first_term];
        const ts_symbol *symbol = &plan->symbols.rows[term->symbol];
        if (plan->numbers[term->coefficient] == 1 &&
            symbol->kind == (step > 0 ? TS_LEAST : TS_GREATEST))
            limits[1] = symbol->a, limits[2] = symbol->b;
    }
    double steps = INFINITY;
    for (int i = 0; i < 3 && step != 0; i++) {
        if (limits[i] < 0 || isinf(ts_form_interval(f, limits[i]).high) ||
            isinf(ts_form_interval(f, loop->a).high))
            continue;
        const ts_interval gap = difference(f, limits[i], loop->a);
        steps =
            fmin(steps, gap.low > gap.high ? -1 : floor((step > 0 ? gap.high : gap.low) / step));
    }
    return steps;
}

static ts_interval loop_interval(const ts_footprint *f, const ts_symbol *loop, ts_interval start,
                                 ts_interval limit, double step)
{
    const double steps = ts_loop_steps(f, loop), reach = step * steps;
    if (steps < 0) return EMPTY;
    return step > 0 ? checked(start.low, fmin(limit.high, start.high + reach))
                    : checked(fmax(limit.low, start.low + reach), start.high);
}

static ts_interval symbol_interval(const ts_footprint *f, const ts_symbol *symbol)
{
    const ts_interval a = ts_form_interval(f, symbol->a), b = ts_form_interval(f, symbol->b);
    const double m = symbol->m < 0 ? 0 : (double)f->plan->numbers[symbol->m];
    if (a.low > a.high || b.low > b.high) return EMPTY;
    if (symbol->kind == TS_LEAST) return checked(fmin(a.low, b.low), fmin(a.high, b.high));
    if (symbol->kind == TS_GREATEST) return checked(fmax(a.low, b.low), fmax(a.high, b.high));
    if (symbol->kind == TS_LOOP) return m == 0 ? UNKNOWN : loop_interval(f, symbol, a, b, m);
    if (m <= 0 || m >= LARGEST || (symbol->kind == TS_SHIFTED && a.low < 0)) return UNKNOWN;
    const ts_interval quotient = checked(floor(a.low / m), floor(a.high / m));
    if (symbol->kind != TS_REMAINDER) return quotient;
    if (quotient.low != quotient.high) return (ts_interval){0, m - 1};
    return (ts_interval){a.low - m * quotient.low, a.high - m * quotient.low};
}

void ts_footprint_init(ts_footprint *f, const ts_kernel_plan *plan, const ts_range *range,
                       const ts_range_box *box)
{
    f->plan = plan;
    for (int d = 0; d < range->rank; d++) {
        const double first = (double)range->first[d];
        const ts_interval places = checked((double)box->of[d].begin, (double)box->of[d].end - 1);
        f->symbols[d] = add_multiple(checked(first, first), (double)range->step[d], places);
    }
    for (int64_t s = range->rank; s < plan->symbols.count; s++)
        f->symbols[s] = symbol_interval(f, &plan->symbols.rows[s]);
}

static double passes(const ts_footprint *f, int64_t loop)
{
    if (loop == 0) return 1;
    const ts_loop_cost *row = &f->plan->loops.rows[loop];
    const double steps =
        row->symbol < 0 ? INFINITY : ts_loop_steps(f, &f->plan->symbols.rows[row->symbol]);
    return (isinf(steps) ? UNKNOWN_PASSES : fmax(steps + 1, 0)) * passes(f, row->parent);
}

double ts_iteration_cost(const ts_footprint *f)
{
    double cost = 0;
    for (int64_t loop = 0; loop < f->plan->loops.count; loop++)
        cost += (double)f->plan->loops.rows[loop].cost * passes(f, loop);
    return fmin(cost, 1e15);
}

typedef struct interior_search {
    const ts_kernel_plan *plan;
    const ts_range *range;
    bool guesses_only;
    ts_range_box box;
} interior_search;

static bool assumptions_hold(const interior_search *s)
{
    const ts_kernel_plan *plan = s->plan;
    ts_footprint f;
    ts_footprint_init(&f, plan, s->range, &s->box);
    for (int64_t i = 0; i < plan->assumptions.count; i++) {
        const ts_assumption *a = &plan->assumptions.rows[i];
        const ts_interval x = ts_form_interval(&f, a->form);
        if (x.low > x.high || (s->guesses_only && !a->guessed)) continue;
        if ((a->low >= 0 && x.low < (double)plan->numbers[a->low]) ||
            (a->high >= 0 && x.high > (double)plan->numbers[a->high]))
            return false;
    }
    return true;
}

/* Moves one side of the box as near to `goal` as the assumptions allow. */
static void widen(interior_search *s, int64_t *side, int64_t goal)
{
    int64_t good = *side, bad = goal;
    *side = goal;
    if (good == goal || assumptions_hold(s)) return;
    /* The margin is usually narrow, so the search doubles its way in from the edge. */
    for (int64_t stride = 1; good - bad > 1 || bad - good > 1;) {
        const int64_t half = (good > bad ? good - bad : bad - good) / 2;
        stride = stride < half ? stride : half;
        *side = bad + (good > bad ? stride : -stride);
        *(assumptions_hold(s) ? &good : &bad) = *side;
        stride *= 2;
    }
    *side = good;
}

ts_range_box ts_find_interior(const ts_kernel_plan *plan, const ts_range *range, bool guesses_only)
{
    interior_search s = {plan, range, guesses_only, ts_whole_range(range)};
    if (assumptions_hold(&s)) return s.box;
    for (int d = 0; d < range->rank; d++)
        s.box.of[d].end = 1 + (s.box.of[d].begin = range->count[d] / 2);
    if (!assumptions_hold(&s)) return (ts_range_box){0};
    for (int d = 0; d < range->rank; d++) {
        widen(&s, &s.box.of[d].begin, 0);
        widen(&s, &s.box.of[d].end, range->count[d]);
    }
    return s.box;
}

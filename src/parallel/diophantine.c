#include "parallel/diophantine.h"

#include <math.h>

enum { MOST_TRIALS = 20000 };

static const double LARGEST = 0x1p52;

void ts_equation_add(ts_equation *e, double coefficient, double low, double high)
{
    e->empty |= low > high;
    if (coefficient == 0 || low > high) return;
    const double size = fabs(coefficient);
    e->too_large |=
        !(size * (fabs(low) + fabs(high) + 1) < LARGEST && fabs(e->constant) < LARGEST) ||
        e->count == TS_MOST_UNKNOWNS;
    if (e->too_large) return;
    e->constant += coefficient * (coefficient > 0 ? low : high);
    /* Largest coefficient first; unknowns with the same one act as one. */
    int at = 0;
    while (at < e->count && e->unknowns[at].coefficient > (int64_t)size) at++;
    if (at == e->count || e->unknowns[at].coefficient != (int64_t)size) {
        for (int i = e->count++; i > at; i--) e->unknowns[i] = e->unknowns[i - 1];
        e->unknowns[at] = (struct ts_unknown){(int64_t)size, 0};
    }
    e->unknowns[at].most += (int64_t)(high - low);
}

/* For the unknowns from each one on: their greatest sum, and their common divisor. */
typedef struct search {
    const ts_equation *equation;
    int64_t greatest[TS_MOST_UNKNOWNS + 1], divisor[TS_MOST_UNKNOWNS + 1];
    int trials;
} search;

static bool may_reach(search *s, int at, int64_t target)
{
    if (target < 0 || target > s->greatest[at]) return false;
    if (target == 0 || ++s->trials > MOST_TRIALS) return true;
    if (target % s->divisor[at] != 0) return false;
    const struct ts_unknown u = s->equation->unknowns[at];
    const int64_t most = target / u.coefficient < u.most ? target / u.coefficient : u.most;
    for (int64_t x = most; x >= 0 && target - x * u.coefficient <= s->greatest[at + 1]; x--)
        if (may_reach(s, at + 1, target - x * u.coefficient)) return true;
    return false;
}

bool ts_equation_may_hold(const ts_equation *e)
{
    if (e->empty) return false;
    if (e->too_large || !(fabs(e->constant) < 2 * LARGEST)) return true;
    search s = {.equation = e};
    for (int i = e->count - 1; i >= 0; i--) {
        const struct ts_unknown u = e->unknowns[i];
        int64_t a = s.divisor[i + 1], b = u.most ? u.coefficient : 0;
        while (b) {
            const int64_t rest = a % b;
            a = b, b = rest;
        }
        s.divisor[i] = a;
        s.greatest[i] = s.greatest[i + 1] + u.coefficient * u.most;
    }
    return may_reach(&s, 0, (int64_t)-e->constant);
}

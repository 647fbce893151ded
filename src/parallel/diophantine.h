#ifndef TS_DIOPHANTINE_H
#define TS_DIOPHANTINE_H
#include <stdbool.h>
#include <stdint.h>

enum { TS_MOST_UNKNOWNS = 64 };

/* constant + sum of coefficient * x = 0, with each x a whole number between two limits. Start from
 * a zeroed one. */
typedef struct ts_equation {
    double constant;
    int count;
    bool empty, too_large;
    struct ts_unknown {
        int64_t coefficient, most; /* shifted to run from 0, and the coefficient positive */
    } unknowns[TS_MOST_UNKNOWNS];
} ts_equation;

void ts_equation_add(ts_equation *e, double coefficient, double low, double high);

/* False only where there is certainly no solution. The search is bounded. */
bool ts_equation_may_hold(const ts_equation *e);
#endif

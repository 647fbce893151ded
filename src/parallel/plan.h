/* What the kernel compiler says of a kernel, as lua/tessera/kernel/plan.lua packs it. Every field
 * is a 64-bit integer; references are rows' numbers, and -1 is none. */
#ifndef TS_PARALLEL_PLAN_H
#define TS_PARALLEL_PLAN_H
#include "array/array.h"

enum { TS_MOST_DIMENSIONS = 6, TS_MOST_SYMBOLS = 250 };

typedef struct ts_term {
    int64_t symbol,
        coefficient; /* the coefficient, like every number here, is a row of `numbers` */
} ts_term;

/* An integer as a constant plus multiples of symbols. */
typedef struct ts_affine {
    int64_t constant, first_term, term_count;
} ts_affine;

/* The launch's indices come first, in order. A symbol's forms use earlier symbols only. */
typedef enum ts_symbol_kind {
    TS_INDEX,
    TS_LOOP,      /* from a to b by m */
    TS_QUOTIENT,  /* a // m */
    TS_SHIFTED,   /* the same, for a that is not negative */
    TS_REMAINDER, /* a % m */
    TS_LEAST,
    TS_GREATEST
} ts_symbol_kind;

typedef struct ts_symbol {
    int64_t kind, a, b, m;
} ts_symbol;

/* The fast version needs low <= form <= high. A guess may be dropped by compiling again. */
typedef struct ts_assumption {
    int64_t form, low, high, guessed;
} ts_assumption;

typedef enum ts_mode { TS_MODE_READ, TS_MODE_WRITE, TS_MODE_ATOMIC, TS_MODE_SUM } ts_mode;

typedef struct ts_element_access {
    int64_t array, mode, indices[TS_MAX_RANK];
    int64_t fixed[TS_MOST_DIMENSIONS]; /* the only value of each index at which it happens */
    int64_t reached;                   /* zero in a launch whose numbers rule it out */
    int64_t fed_array,
        fed_form; /* the one store, and its last index, that a read's value reaches */
} ts_element_access;

/* The first is the kernel's body. */
typedef struct ts_loop_cost {
    int64_t parent, symbol, cost;
} ts_loop_cost;

/* Its slots: the address, whether one thread has it alone, then each axis's extent and stride. */
typedef struct ts_array_input {
    int64_t guard, slot, modes; /* a bit for each mode */
    int64_t split;              /* it has more slots then: see split_inputs.c */
} ts_array_input;

static inline ts_access ts_input_access(const ts_array_input *input)
{
    return input->modes > 1 << TS_MODE_READ ? TS_READ_WRITE : TS_READ;
}

typedef enum ts_total_kind {
    TS_TOTAL_INTEGER,
    TS_TOTAL_FLOAT,
    TS_TOTAL_BOOLEAN,
    TS_TOTAL_COMPLEX
} ts_total_kind;

typedef struct ts_total {
    int64_t kind, extreme; /* 1 for a least and 2 for a greatest, whose init is applied last */
} ts_total;

#define TS_ROWS(type)                                                                              \
    struct {                                                                                       \
        const type *rows;                                                                          \
        int64_t count;                                                                             \
    }

typedef struct ts_kernel_plan {
    int64_t *numbers, number_count; /* the present launch's, then as many of the last one's */
    TS_ROWS(ts_term) terms;
    TS_ROWS(ts_affine) forms;
    TS_ROWS(ts_symbol) symbols;
    TS_ROWS(ts_assumption) assumptions;
    TS_ROWS(ts_element_access) accesses;
    TS_ROWS(ts_loop_cost) loops;
    TS_ROWS(ts_array_input) arrays;
    TS_ROWS(ts_total) totals;
    bool irregular;   /* its iterations differ in cost */
    bool in_lockstep; /* neighbouring iterations go through its inner loops together */
    bool crosswise;   /* it reads or writes across its rows, as a transpose does */
    bool by_function; /* it reduces by a function, which may not commute */
    bool in_sequence; /* and whose partial results cannot be combined */
} ts_kernel_plan;

typedef struct ts_range {
    int rank;
    int64_t first[TS_MOST_DIMENSIONS], step[TS_MOST_DIMENSIONS], count[TS_MOST_DIMENSIONS];
    int64_t group[TS_MOST_DIMENSIONS]; /* zeros without groups */
    bool independent;

    /* For a range that is part of a larger one. */
    int64_t groups_before[TS_MOST_DIMENSIONS];
    bool without_init; /* a reduction starts from the identities */
} ts_range;

/* Part of a range: in each dimension, the places from begin up to end, counting from 0. */
typedef struct ts_range_box {
    struct {
        int64_t begin, end;
    } of[TS_MOST_DIMENSIONS];
} ts_range_box;

static inline ts_range_box ts_whole_range(const ts_range *range)
{
    ts_range_box box;
    for (int d = 0; d < TS_MOST_DIMENSIONS; d++)
        box.of[d].begin = 0, box.of[d].end = d < range->rank ? range->count[d] : 0;
    return box;
}

static inline int64_t ts_box_size(const ts_range_box *box, int rank)
{
    int64_t size = 1;
    for (int d = 0; d < rank; d++)
        size *= box->of[d].end > box->of[d].begin ? box->of[d].end - box->of[d].begin : 0;
    return size;
}
#endif

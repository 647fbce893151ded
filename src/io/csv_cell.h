/* What a cell's text can mean, and what a column's cells mean together. The writer asks too, so
 * that it knows how its text will be read. */
#ifndef TS_CSV_CELL_H
#define TS_CSV_CELL_H
#include "io/column.h"

typedef enum ts_cell_kind {
    TS_CELL_MISSING,
    TS_CELL_TEXT,
    TS_CELL_WHOLE,         /* 12 */
    TS_CELL_IDENTIFIER,    /* 007, or more digits than a double holds */
    TS_CELL_UNMARKED,      /* 1e-3, Inf, 1 234 */
    TS_CELL_POINT,         /* 1.5 */
    TS_CELL_COMMA,         /* 1,5 */
    TS_CELL_GROUPED_POINT, /* 1,234.5 and 1,234,567 */
    TS_CELL_GROUPED_COMMA, /* 1.234,5 and 1.234.567 */
    TS_CELL_EITHER_POINT,  /* 1.234 */
    TS_CELL_EITHER_COMMA,  /* 1,234 */
    TS_CELL_KINDS
} ts_cell_kind;

/* *value is the number, or NaN. A cell that either mark can read is read with a decimal point. */
ts_cell_kind ts_cell_classify(ts_text given, double *value);

/* Reads a number whose thousands may be grouped by spaces, apostrophes or the other mark. */
bool ts_cell_number(ts_text cell, char mark, double *value);

static inline bool ts_cell_is_number(ts_cell_kind kind)
{
    return kind > TS_CELL_TEXT;
}

typedef struct ts_cell_tally {
    int64_t kinds[TS_CELL_KINDS];
    int64_t bare;     /* numbers and words for a missing value that have no quotes */
    int64_t unquoted; /* numbers and text without quotes */
    int64_t quoted;
} ts_cell_tally;

void ts_cell_count(ts_cell_tally *tally, ts_cell_kind kind, ts_text cell, bool quoted);

/* Quotes turn whole numbers into codes, in a table that leaves other numbers bare. */
bool ts_cells_are_text(const ts_cell_tally *tally, bool table_has_bare);

/* A leading apostrophe keeps a formula or a number as text. This tells whether the cell is one of
 * those behind such apostrophes: the reader then removes one, so the writer must add one. */
bool ts_cell_is_guarded(ts_text cell);
bool ts_cell_is_formula(ts_text cell);

/* Whether a writer must put an apostrophe before this text. `numbers_too` is for a column that
 * quotes alone would not keep as text. */
bool ts_cell_needs_guard(ts_text text, bool numbers_too);
#endif

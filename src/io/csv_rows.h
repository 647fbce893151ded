/* The state of one reading, and the part of it that turns rows into columns. */
#ifndef TS_CSV_ROWS_H
#define TS_CSV_ROWS_H
#include "io/csv_cell.h"
#include "io/csv_layout.h"

typedef enum ts_csv_type { TS_CSV_UNDECIDED, TS_CSV_NUMBERS, TS_CSV_TEXT } ts_csv_type;

/* One of the file's columns. */
typedef struct ts_csv_source {
    ts_text name, unit;
    bool unnamed;
    ts_column *column; /* NULL unless it is wanted */
    double *values;
    ts_csv_type type;
    char mark;
    ts_cell_tally tally;
} ts_csv_source;

typedef struct ts_csv_reader {
    const ts_csv_options *options;
    ts_csv_scanner scanner;
    ts_csv_layout layout;
    ts_csv_place top, body; /* where the table and its rows start */
    ts_csv_source *sources;
    int64_t width;
    ts_csv_field last_label; /* the first field of the last row */
    ts_csv_table *table;
    ts_error *err;
} ts_csv_reader;

static inline ts_text ts_csv_text_of(ts_csv_field field)
{
    return ts_text_after(field.cell, ts_cell_is_guarded(field.cell));
}

/* Reads a record of the table's width; at the end, the scanner's count is 0. */
ts_status ts_csv_next_row(ts_csv_reader *r);

/* Fills the wanted columns, and zeroes those that turn out to be filler. */
ts_status ts_csv_read_rows(ts_csv_reader *r);
#endif

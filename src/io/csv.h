/* Tables in delimited text. docs/files.md gives the rules. */
#ifndef TS_CSV_H
#define TS_CSV_H
#include "io/column.h"

typedef struct ts_text_list {
    const ts_text *items;
    int64_t count;
} ts_text_list;

typedef enum ts_csv_header { TS_HEADER_DETECT, TS_HEADER_PRESENT, TS_HEADER_ABSENT } ts_csv_header;

/* All zero asks for the defaults. */
typedef struct ts_csv_options {
    char separator; /* a space stands for any run of spaces and tabs */
    char decimal;
    ts_csv_header header;
    bool has_units; /* in the row below the header */
    bool has_skip;
    int64_t skip;     /* lines above the table */
    int64_t max_rows; /* 0 for all */
    ts_text_list names, columns, text_columns, number_columns, missing;
} ts_csv_options;

typedef struct ts_csv_table {
    int64_t rows, count;
    ts_column *columns; /* their numbers are f64 */
    ts_text *units;     /* for each column; empty where unknown */
    ts_array lines;     /* i64: the line on which each row starts */
    char *buffers[3];   /* what the texts point into */
} ts_csv_table;

/* The caller frees *out, after a failure too. Names may point into the options. */
ts_status ts_csv_read(const char *path, const ts_csv_options *options, ts_csv_table *out,
                      ts_error *err);
void ts_csv_table_free(ts_csv_table *table); /* leaves it zeroed */

/* Each column holds `rows` texts, or a vector of that many real numbers. */
ts_status ts_csv_write(const char *path, const ts_column *columns, int64_t count, int64_t rows,
                       char separator, ts_error *err);
#endif

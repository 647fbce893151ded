/* The records of CSV text in memory, one at a time. libcsv reads the fields that have quotes or
 * line ends inside quotes, one at a time, because its callbacks do not tell the line. */
#ifndef TS_CSV_SCAN_H
#define TS_CSV_SCAN_H
#include <csv.h>

#include "io/column.h"

typedef struct ts_csv_field {
    ts_text cell; /* lives as long as the text and its shadow */
    bool quoted;
} ts_csv_field;

typedef struct ts_csv_place {
    const char *at;
    int64_t line;
} ts_csv_place;

typedef struct ts_csv_scanner {
    const char *path;
    const char *text, *end; /* the last byte is a line feed */
    char *shadow; /* as long as text; a field with doubled quotes lies here, at its own offset */
    char separator;
    ts_csv_place next;

    ts_csv_place start; /* of the current record */
    ts_csv_field *fields;
    int64_t count; /* 0 at the end of the text */
    int64_t capacity;

    struct csv_parser parser;
    ts_text parsed;
} ts_csv_scanner;

/* Borrows text and shadow. */
void ts_csv_scanner_init(ts_csv_scanner *s, const char *path, ts_text text, char *shadow);
void ts_csv_scanner_free(ts_csv_scanner *s);

/* Reads the next record, passing over comments and rows that hold only separators. */
ts_status ts_csv_next(ts_csv_scanner *s, ts_error *err);

/* Passes over the rest of the line, and returns it. */
ts_text ts_csv_skip_line(ts_csv_scanner *s);

/* The number of fields up to the last one that is not empty. */
int64_t ts_csv_used_width(const ts_csv_scanner *s);

/* Whether the record starts with a bare #: a comment, unless it has the table's width. */
static inline bool ts_csv_is_marked(const ts_csv_scanner *s)
{
    return !s->fields[0].quoted && ts_text_starts_with(s->fields[0].cell, "#");
}
#endif

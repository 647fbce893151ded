/* A file of records that only grows, and keeps every finished record through a kill.
 *
 * It is one line of text, "tessera <kind> <version>", then a heading and any number of records.
 * Each is a row of little-endian doubles followed by the 64-bit XXH3 hash of its bytes.
 *
 * Opening and appending are collective: rank 0 has the file, and every rank gets its records. */
#ifndef TS_JOURNAL_H
#define TS_JOURNAL_H
#include <stdbool.h>

#include "base/error.h"

enum { TS_JOURNAL_WIDEST = 255 };

typedef struct ts_journal_format {
    const char *kind;
    int version;
    int heading_width, record_width; /* in doubles, up to TS_JOURNAL_WIDEST */
    const double *heading;
    /* Says how the file's heading differs from that one. */
    const char *(*difference)(const double *wanted, const double *found);
    /* A file in this older format, if not NULL, goes on in it. */
    const struct ts_journal_format *earlier;
} ts_journal_format;

typedef struct ts_journal {
    const char *path, *kind;
    int descriptor;
    int unwritable; /* the errno that kept it from being opened for writing */
    int version, width;
    int64_t end;
    double synced;
    int64_t count; /* of the records that were there at the opening */
    double *records;
} ts_journal;

/* Starts a journal where there is no file or an empty one. Any file but a journal of this format
 * and heading is refused and left as it is. Borrows path. Close *out after a failure too. */
ts_status ts_journal_open(const char *path, const ts_journal_format *format, ts_journal *out,
                          ts_error *err);
void ts_journal_close(ts_journal *journal);

static inline const double *ts_journal_record(const ts_journal *journal, int64_t index)
{
    return journal->records + index * (journal->width + 1);
}

/* Takes the place of a torn last record, if there is one. */
ts_status ts_journal_append(ts_journal *journal, const double *record, ts_error *err);
#endif

/* Finds a file's separator, and where its table starts, from its first records. */
#ifndef TS_CSV_LAYOUT_H
#define TS_CSV_LAYOUT_H
#include "io/csv.h"
#include "io/csv_scan.h"

typedef struct ts_csv_layout {
    bool has_header;
    bool has_row_names; /* each row starts with a field that the header leaves out, as R writes */
    int64_t width;      /* of most rows */
} ts_csv_layout;

/* Sets the scanner's separator, and leaves it before the header, or the first row if there is
 * none. Only titles are passed over: what may be data is left for the reader to refuse. */
ts_status ts_csv_find_layout(ts_csv_scanner *s, const ts_csv_options *options, ts_csv_layout *out,
                             ts_error *err);
#endif

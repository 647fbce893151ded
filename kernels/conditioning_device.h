/* What the host tells kernels/conditioning_device.inc. Arrays are given by their offsets in one
 * buffer, in bytes, or -1 for none. This is device text too. */
#ifndef TS_CONDITIONING_DEVICE_H
#define TS_CONDITIONING_DEVICE_H
/* Adjacent threads keep each cell side by side, so that their loads coalesce. */
enum { TS_CELL_THREADS = 32, TS_DEVICE_AXES = 6, TS_DEVICE_SUMMANDS = 4, TS_DEVICE_TABLES = 5 };

/* A ts_summand_tables. Each table is a `correlations`. */
typedef struct ts_sent_summand {
    int64_t axes, time, variable, shares_table;
    double scales[4], turns[2], amplitudes[3];
    int64_t tables[TS_DEVICE_TABLES][5];
} ts_sent_summand;

typedef struct ts_sent_field {
    int64_t axes[TS_DEVICE_AXES], weights, replicate, summand_count;
    ts_sent_summand summands[TS_DEVICE_SUMMANDS];
} ts_sent_field;

/* A ts_pass, for one device's sets. */
typedef struct ts_sent_pass {
    int64_t count, site_count, threads;
    int64_t fields, members, columns, diagonal, weights, work;
} ts_sent_pass;
#endif

/* How a device goes over a patch. Each launch does one of a scheme's sweeps and skips the others,
 * with a work item for each cell. A row is that one cell, in the work item's own memory. */
#define EXPORTED(type, name, value) typedef type name
#define SCHEME TS_HELPER int
#define OUT_OF_LINE TS_FUNCTION __attribute__((noinline)) int
#define ROLLED TS_ROLLED

#define ROW_FIRST(c) ((c)->call.item % PATCH_X)
#define ROW_ROOM(c) ((c)->call.row)
#define ALONG_ROW(i) EACH(i, 1)

#define report(call, p) TS_TERM_FAULT
#define explain_unfit(call, values, time) TS_UNFIT_VALUE

#define IS_SWEPT(cells) (call->skipped-- == 0 && call->item < (cells))

#define WORK_AT(c, most, i, j, k, work, ...)                                                       \
    do {                                                                                           \
        double faults = 0;                                                                         \
        work##_lane(&(c), i, j, k, &most, &faults, ##__VA_ARGS__);                                 \
        if (faults != 0) return TS_TERM_FAULT;                                                     \
    } while (0)

#define SWEEP_BOX(c, most, x0, x1, y0, y1, z0, z1, ...)                                            \
    do {                                                                                           \
        const int wide = (x1) - (x0), deep = (y1) - (y0), item = call->item;                       \
        if (IS_SWEPT(wide * deep * ((z1) - (z0))))                                                 \
            WORK_AT(c, most, (x0) + item % wide, (y0) + item / wide % deep,                        \
                    (z0) + item / wide / deep, __VA_ARGS__);                                       \
    } while (0)

#define EACH_ROW(j, k)                                                                             \
    for (int j = call->item / PATCH_X % PATCH_Y, k = call->item / PATCH_X / PATCH_Y,               \
             due = IS_SWEPT(PATCH_CELLS);                                                          \
         due; due = 0)
#define SWEEP_ROW(c, most, y, z, ...) WORK_AT(c, most, ROW_FIRST(&(c)), y, z, __VA_ARGS__)

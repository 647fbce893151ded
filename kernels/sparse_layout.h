/* A sparse matrix as its product reads it, on the CPU and on devices. Rows go in slices of
 * TS_SLICE, and a step gives each row of a slice one entry, which may be a zero that pads. A zero
 * adds nothing, even beside an infinity. */
#ifndef TS_SPARSE_LAYOUT_H
#define TS_SPARSE_LAYOUT_H

enum { TS_SLICE = 8 };

/* Steps share equal sets of values, and neighbouring slices share equal steps. */
typedef struct ts_slice_step {
    int column;      /* from the slice's first row */
    unsigned values; /* which set of TS_SLICE */
} ts_slice_step;

/* Its first steps are runs, which go down a diagonal from their column and need no indices. The
 * others are gathers, which add an offset of 16 or, if wide, 32 bits for each row. */
typedef struct ts_slice {
    unsigned step, offsets; /* its first; offsets count sets of TS_SLICE times 16 bits */
    int runs;
    unsigned short gathers, wide;
} ts_slice;

/* Entries that are kept out of the slices. A list of these ends with one that has only a start. */
typedef struct ts_loose_row {
    unsigned start;
    int row;
} ts_loose_row;
#endif

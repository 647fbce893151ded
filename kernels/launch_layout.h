/* What the launcher and a compiled kernel on a device both know. Every target's long has 64 bits.
 */
#ifndef TS_LAUNCH_LAYOUT_H
#define TS_LAUNCH_LAYOUT_H

typedef struct ts_layout {
    long count[6];        /* the range's places in each dimension */
    long low[6], high[6]; /* where the fast version runs */
    long shift[2];        /* a group is 2^shift work items long in the first two dimensions */
    long length;          /* of each work item's stretch, in a reduction by a function */
    long interrupt;       /* the address of the host's flag, or 0 if the device cannot see it */
    long interrupt_mask;  /* a work item looks at the flag at one poll in this many, less one */
} ts_layout;

/* A launch's record starts with its first fault, and goes on with a reduction's partial totals.
 *
 * The fault's site and two details are cut into pieces of 16 bits. Each word has one piece, below
 * the iteration's rank, which is the higher the earlier the iteration. So the greatest of each word
 * belongs to the first iteration that failed, without a lock; and zero is no fault. */
enum { TS_FAULT_PIECES = 12, TS_FAULT_WORDS = 16, TS_INTERRUPTED_SITE = -1 };
#endif

/* Runs a compiled kernel over a range. */
#ifndef TS_LAUNCH_H
#define TS_LAUNCH_H
#include "jit/cache.h"
#include "parallel/races.h"

typedef union ts_slot {
    int64_t i;
    double f;
    void *p;
} ts_slot;

enum { TS_TOTAL_SLOTS = 64, TS_SLOTS_PER_DIMENSION = 3 };

/* Where a kernel stopped, as the compiler numbered the places, and the message's details. */
typedef struct ts_fault {
    int64_t site, details[2];
} ts_fault;

/* The functions that kernels/jit_prelude.h declares. Those that return int return 1 at a fault. */
typedef int ts_kernel_run(const ts_slot *slots, const ts_range_box *box, ts_slot *totals,
                          ts_fault *fault, void *scratch, const volatile bool *interrupted);
typedef struct ts_kernel_code {
    void (*describe)(const ts_slot *slots, int64_t *numbers);
    ts_kernel_run *fast, *checked;
    void (*start)(const ts_slot *slots, ts_slot *totals, int from_init);
    int (*combine)(const ts_slot *slots, ts_slot *totals, const ts_slot *other, ts_fault *fault,
                   const volatile bool *interrupted);
    int64_t scratch_bytes;
} ts_kernel_code;

/* The range is cut into chunks by its shape and the kernel's cost, never by the threads. */
typedef struct ts_schedule {
    int64_t strip;         /* a chunk runs in strips this wide in the first dimension */
    ts_range_box interior; /* where the fast version runs */
    int64_t tile[TS_MOST_DIMENSIONS], tiles[TS_MOST_DIMENSIONS], chunks;
} ts_schedule;

typedef struct ts_kernel {
    ts_kernel_plan plan;
    ts_library *library;
    ts_kernel_code code;

    /* The present launch's. The first slots are each dimension's first index, step and centre, and
     * then whether the written arrays share no storage with others. */
    ts_slot *slots;
    int64_t slot_count;
    const ts_array **arrays;

    /* The schedule, and the proof against races, hold until `stale` is set: whoever changes the
     * range, an integer or an array's layout sets it. */
    ts_range range;
    bool stale, guesses_badly;
    ts_schedule schedule;
} ts_kernel;

/* Compiles the text, which follows the prelude, into `library` and `code`. */
ts_status ts_kernel_load(ts_kernel *kernel, const char *source, size_t length, ts_error *err);

/* The prelude's text that the source needs, in pieces; returns how many. */
enum { TS_PRELUDE_PIECES = 6 };
int ts_kernel_prelude(const char *source, const char *pieces[TS_PRELUDE_PIECES]);

typedef enum ts_verdict { TS_RUNNABLE, TS_RACY, TS_BADLY_GUESSED } ts_verdict;

/* Analyses the launch, unless the last one's analysis holds. A kernel whose guesses fail over much
 * of the range would run, but slowly: one compiled without them does better. */
ts_verdict ts_kernel_prepare(ts_kernel *kernel, const ts_range *range, ts_race *race);

/* A fault is not a failure here: it leaves fault->site above 0. */
ts_status ts_kernel_launch(ts_kernel *kernel, ts_slot totals[TS_TOTAL_SLOTS], ts_fault *fault,
                           ts_error *err);
#endif

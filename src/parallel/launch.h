/* Runs a compiled kernel over a range. */
#ifndef TS_LAUNCH_H
#define TS_LAUNCH_H
#include "device/device.h"
#include "jit/cache.h"
#include "parallel/races.h"

typedef union ts_slot {
    int64_t i;
    double f;
    void *p;
} ts_slot;

enum { TS_TOTAL_SLOTS = 64, TS_SLOTS_PER_DIMENSION = 4, TS_KEPT_PROOFS = 32 };

static inline int64_t ts_iterations(const ts_range *range)
{
    const ts_range_box whole = ts_whole_range(range);
    return ts_box_size(&whole, range->rank);
}

/* Where a kernel stopped, as the compiler numbered the places, and the message's details. */
typedef struct ts_fault {
    int64_t site, details[2];
} ts_fault;

/* Writes a fault's message after `before`. Each of the sites is the kind of its first detail, then
 * its message, with %s for each detail, and a zero. */
ts_status ts_describe_fault(const char *sites, int64_t bytes, ts_fault fault, const char *before,
                            ts_error *err);

/* The functions that kernels/jit_prelude.h declares. Those that return int return 1 at a fault. */
typedef int ts_kernel_run(const ts_slot *slots, const ts_range_box *box, ts_slot *totals,
                          ts_fault *fault, void *scratch, const volatile bool *interrupted);
typedef struct ts_kernel_code {
    void (*describe)(const ts_slot *slots, int64_t *numbers);
    ts_kernel_run *fast, *checked;                       /* of a kernel for the CPU */
    void (*pack)(const ts_slot *slots, ts_slot *values); /* of one for devices */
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
    bool at_once; /* the range is one strip of one chunk, all in the interior */
    double work;  /* of the whole range, in vector operations */
} ts_schedule;

typedef struct ts_compiled_form {
    ts_device_kernel *kernel;
    int64_t form; /* the settings that it was compiled with */
} ts_compiled_form;

/* As lua/tessera/kernel/device.lua makes it. The texts are borrowed. */
typedef struct ts_device_code {
    const char *text, *sites;
    int64_t sites_bytes, value_count, unrolled;
    int64_t private_bytes, local_bytes; /* of a work item in scratch memory; of a group anywhere */
    bool fast_can_fault, values_in_buffer;
    uint64_t hash;                              /* of the text, once it is needed */
    ts_compiled_form compiled[TS_MOST_DEVICES]; /* the last that each device has run */
} ts_device_code;

typedef struct ts_kernel {
    ts_kernel_plan plan;
    ts_library *library;
    ts_kernel_code code;
    ts_device_code *on_devices; /* NULL in a kernel for the CPU; else it runs on any device */

    /* The present launch's. The first slots are each dimension's first index, step, centre and
     * first group, and then whether the written arrays share no storage with others. */
    ts_slot *slots;
    int64_t slot_count;
    const ts_array **arrays;

    /* The schedule, and the proof against races, hold until `stale` is set: whoever changes the
     * range, an integer or an array's layout sets it. */
    ts_range range;
    bool stale, guesses_badly;
    ts_schedule schedule;

    /* Digests of the last launches shown free of races, since multigrid takes its sizes in turn. */
    uint64_t proofs[TS_KEPT_PROOFS], proof_count;
} ts_kernel;

/* Compiles the text, which follows the prelude, into `library` and `code`. */
ts_status ts_kernel_load(ts_kernel *kernel, const char *source, ts_error *err);

/* The source after the preludes that it needs, which the caller frees; NULL for lack of memory.
 * `settings` are the definitions that kernels/device_launch.h asks for, or NULL for the CPU. */
char *ts_kernel_text(const char *settings, const char *source, ts_error *err);

/* Fill the slots of an input from kernel->arrays: its extents and strides, or its address too. */
void ts_kernel_describe_array(ts_kernel *kernel, int64_t input);
void ts_kernel_bind_array(ts_kernel *kernel, int64_t input);

/* The totals' slots, and the one that says whether they have started. */
int64_t ts_total_slots(const ts_kernel_plan *plan);

/* Whether a reduction by a function must take its iterations one by one. */
bool ts_reduces_in_sequence(const ts_kernel_plan *plan);

/* Whether a and b are equal, up to the rounding of a or of `scale`. */
bool ts_totals_agree(const ts_kernel_plan *plan, const ts_slot *a, const ts_slot *b,
                     const ts_slot *scale);

typedef enum ts_verdict { TS_RUNNABLE, TS_RACY, TS_BADLY_GUESSED } ts_verdict;

/* Analyses the launch, unless the last one's analysis holds. A kernel whose guesses fail over much
 * of the range would run, but slowly: one compiled without them does better. */
ts_verdict ts_kernel_prepare(ts_kernel *kernel, const ts_range *range, ts_race *race);

/* Runs a kernel for the CPU. A fault is not a failure here: it leaves fault->site above 0. */
ts_status ts_kernel_launch(ts_kernel *kernel, ts_slot totals[TS_TOTAL_SLOTS], ts_fault *fault,
                           ts_error *err);

/* A launch on a device whose totals or fault are yet to be seen. */
typedef struct ts_pending ts_pending;

/* Queues a kernel for devices, whose slots may then change. *out is NULL if the launch neither
 * reduces nor can fail. With `tune`, the first launches each try a size of group. */
ts_status ts_kernel_begin(ts_kernel *kernel, ts_stream *stream, bool tune, ts_pending **out,
                          ts_error *err);

/* The text that it would compile, which the caller frees; NULL for lack of memory. */
char *ts_kernel_device_text(ts_kernel *kernel, ts_stream *stream, ts_error *err);

/* Waits for the launch, and frees it. A reduction's kernel must still exist. Accepts NULL. */
ts_status ts_pending_finish(ts_pending *pending, ts_slot totals[TS_TOTAL_SLOTS], ts_fault *fault,
                            ts_error *err);

/* The same, with a fault as a failure whose message has its line. */
ts_status ts_pending_fetch(ts_pending *pending, ts_slot totals[TS_TOTAL_SLOTS], ts_error *err);

/* Leaves the launch's fault to ts_launches_check, and forgets its totals. Accepts NULL. */
void ts_pending_defer(ts_pending *pending);

/* Gives, once, the first failure among the deferred launches that have ended, or with `wait` all.
 */
ts_status ts_launches_check(bool wait, ts_error *err);
#endif

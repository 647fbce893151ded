/* A pass over arrays on their device: one kernel, made of a fixed text from kernels/array_*.h and
 * the code that gets and puts the values of these arrays. Shapes, strides and numbers are its
 * arguments, so it is compiled once for each formula and set of types. The text defines
 *
 *     TS_KERNEL_UP_TO(TS_THREADS) pass(PARAMETERS(its own argument))
 *
 * and may use the type `value`, GET(position), PUT(position, value), COUNT, ARRAY(type, k), FAIL()
 * and combine(x, y). */
#ifndef TS_PASS_H
#define TS_PASS_H
#include "array/expression.h"
#include "array/on_device.h"

enum { TS_PASS_ARRAYS = 4 };

typedef struct ts_pass {
    ts_device *device;
    const char *texts[3]; /* constants, which are joined */
    int64_t groups;
    const void *own;
    size_t own_bytes;

    ts_dtype dtype;            /* of a value */
    const ts_array *source;    /* which GET reads, and may be pending; or else */
    const ts_formula *formula; /* for the target's elements; or neither */
    const ts_array *target;    /* which PUT writes, and has been prepared for it; or NULL */
    int64_t count;
    struct {
        const ts_array *array; /* contiguous, or NULL */
        ts_access access;
    } arrays[TS_PASS_ARRAYS];
    const char *combination; /* in x and y; or NULL */
    ts_dtype combined;
    bool may_fail; /* whether the text calls FAIL */
} ts_pass;

/* Queues the pass on the main stream. One in which a value could fail is waited for, and sets
 * *failed if it did: the same work on the host then says why. `failed` is NULL if none can. */
ts_status ts_pass_run(const ts_pass *pass, bool *failed, ts_error *err);

/* The device that should work on an array: its own, unless it is so small that the host is done
 * before a launch would begin. That depends on sizes alone, and so do the results' last bits. */
ts_device *ts_array_worker(const ts_array *a);

/* A view of a contiguous array as one vector, in which a complex element is two real ones. It holds
 * no reference. */
ts_array ts_array_parts(const ts_array *a);
#endif

/* An array, pending or not, as the steps that give any strip of its values. */
#ifndef TS_PROGRAM_H
#define TS_PROGRAM_H
#include "array/expression.h"
#include "array/strips.h"

/* Runs a loop on earlier steps' values; else converts one's; else, with none, loads `source`. */
typedef struct ts_step {
    ts_loop *loop;
    const char *text;
    const ts_restriction *guard;
    ts_dtype dtype;
    int inputs, in[TS_MAX_OPERANDS];
    size_t offset;           /* of its values in the scratch room */
    const ts_storage *gives; /* the pending array whose values these are, or NULL */
    ts_elements source;
    const char *repeated;  /* a block of copies, if it loads a number; or NULL */
    const ts_array *array; /* which a device loads in place of `source`, or NULL for a number */
} ts_step;

/* A reduction may put a few operations on top of two of the largest expressions. Each operation
 * takes at most two steps for each operand, one for its loop and one to round. */
enum { TS_MOST_STEPS = (2 * TS_MOST_FUSED + 8) * (2 * TS_MAX_OPERANDS + 2) };

/* Borrows the formulas and the elements that it reads. */
typedef struct ts_program {
    int count;
    bool for_device;
    int64_t block;  /* elements that go through all the steps together */
    int64_t column; /* blocks end with these, so that a view of them is read where it lies */
    int64_t widest; /* the bytes in an element of any step, at most */
    size_t scratch_bytes;
    ts_step steps[TS_MOST_STEPS];
    ts_strip numbers; /* repeated, for as many steps as it can hold */
} ts_program;

/* The values come in the given type. */
void ts_program_of_array(ts_program *p, const ts_array *a, ts_dtype dtype);

/* The values come in the type of `like`, broadcast to its shape. */
void ts_program_spread(ts_program *p, const ts_array *a, const ts_array *like);

/* The values come in the type that the loop produces, for the elements of `like`. */
void ts_program_of_formula(ts_program *p, const ts_formula *f, const ts_array *like);

/* The steps of an array or, if that is NULL, of a formula, with no array brought to the host. */
void ts_program_for_device(ts_program *p, const ts_array *a, const ts_formula *f, ts_dtype dtype);

/* The span's values, where they already lie or else in `room`; NULL on failure. */
const void *ts_program_read(const ts_program *p, ts_span span, void *room, ts_error *err);

/* Writes all the values into a target that has been prepared for it. */
ts_status ts_program_store(const ts_program *p, const ts_array *target, ts_error *err);
#endif

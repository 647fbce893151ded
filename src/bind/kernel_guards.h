/* Finds a compiled kernel's inputs among Lua's values, and checks that it still suits them. */
#ifndef TS_KERNEL_GUARDS_H
#define TS_KERNEL_GUARDS_H
#include "bind/objects.h"
#include "parallel/launch.h"

/* As lua/tessera/kernel/inputs.lua describes them, and plan.lua packs them. */
typedef enum ts_guard_step {
    TS_STEP_ARGUMENT,
    TS_STEP_UPVALUE,
    TS_STEP_FIELD,
    TS_STEP_LENGTH,
    TS_STEP_EXTENT,
    TS_STEP_SIZE
} ts_guard_step;
typedef enum ts_class {
    TS_CLASS_CONSTANT,
    TS_CLASS_INTEGER,
    TS_CLASS_FLOAT,
    TS_CLASS_COMPLEX,
    TS_CLASS_ARRAY,
    TS_CLASS_FUNCTION,
    TS_CLASS_TABLE
} ts_class;

typedef struct ts_input_guard {
    int64_t parent, step, key, class, slot, layout;
} ts_input_guard;

/* A function that never runs, whose plan only says what it returns: for an index and the arguments,
 * or for an element of each. */
enum { TS_TYPING_KERNEL = 1, TS_TYPING_ELEMENTS };

/* What a kernel is compiled for, besides its inputs. */
typedef struct ts_signature {
    int64_t roots, rank, unit_steps, group[TS_MOST_DIMENSIONS], reduces, guesses;
    int64_t on_device;
    int64_t origin; /* tells scripts apart, where a failure may outlast the launch; else 0 */
    int64_t task;   /* it is one call, with no index, whose arrays are not acquired yet */
    int64_t typing; /* one of those above, or 0 */
} ts_signature;

/* A userdata. Its user values are the guards' keys and constants, in pairs, and the plan. */
typedef struct ts_compiled {
    ts_kernel kernel;
    ts_signature signature;
    TS_ROWS(ts_input_guard) guards;
    TS_ROWS(char) sites; /* a task's, for ts_describe_fault */
} ts_compiled;

/* The first or else the last axis, counting from 1, if its stride is 1; otherwise 0. */
static inline int ts_unit_axis(const ts_array *a)
{
    if (a->rank == 0 || a->strides[0] == 1) return a->rank > 0;
    return a->storage && a->strides[a->rank - 1] == 1 ? a->rank : 0;
}

/* An array's type, rank and unit axis as one number, which is negative for a split array's `whole`.
 */
static inline int64_t ts_array_layout(const ts_array *a)
{
    const int64_t kind = (int64_t)a->dtype - (a->storage ? 0 : TS_DTYPES);
    return (kind * (TS_MAX_RANK + 1) + a->rank) * (TS_MAX_RANK + 1) + ts_unit_axis(a);
}

/* The roots are on the stack from `roots` on, and the first is known to match. On success the
 * inputs stay on the stack, above the compiled kernel at its top, and the slots are filled, apart
 * from the arrays': see ts_kernel_bind_array. */
bool ts_bind_inputs(lua_State *L, ts_compiled *compiled, int roots);

/* A hash of the numbers that it has put into the slots. */
uint64_t ts_digest_numbers(const ts_compiled *compiled);
#endif

/* Shows, from a kernel's affine indices and its arrays' layouts, that no iteration writes an
 * element that another uses. */
#ifndef TS_RACES_H
#define TS_RACES_H
#include "parallel/footprint.h"

typedef struct ts_race {
    int64_t write, other; /* rows of the plan's accesses */
} ts_race;

/* Whether two different inputs, one of them written, lie in one storage. */
bool ts_inputs_share_storage(const ts_kernel_plan *plan, const ts_array *const *arrays);

/* True, with the pair, where a race cannot be ruled out. The footprint is the whole range's. */
bool ts_find_race(const ts_footprint *f, const ts_range *range, const ts_array *const *arrays,
                  ts_race *race);
#endif

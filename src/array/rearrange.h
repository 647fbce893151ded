/* Copies a whole array on the host, in the order that suits both layouts. */
#ifndef TS_REARRANGE_H
#define TS_REARRANGE_H
#include "array/array.h"

/* The source has the target's type and shape, and none of its elements. The target has been
 * prepared for a write. Only an interrupt can fail. */
ts_status ts_rearrange(const ts_array *target, const ts_array *source, ts_error *err);
#endif

/* Universal kriging with a tile factor. */
#ifndef TS_PREDICT_H
#define TS_PREDICT_H
#include "geo/exact.h"

/* Takes the targets a few tiles at a time, so its memory does not grow with their number. */
ts_status ts_exact_predict(ts_engine *engine, const ts_shape *shape, const ts_targets *targets,
                           ts_error *err);
#endif

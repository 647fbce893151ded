#ifndef TS_LIBRARY_H
#define TS_LIBRARY_H
#include "base/bytes.h"
#include "jit/cache.h"

/* Loads a private copy of a shared object, so that what runs is what was checked, whatever
 * happens to its file and whether or not that file's mount allows execution. */
ts_status ts_library_from_bytes(ts_bytes object, ts_library **out, ts_error *err);
#endif

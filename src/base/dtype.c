#include "base/dtype.h"

const char *const ts_dtype_names[TS_DTYPES + 1] = {"f64", "f32",  "f16",  "bf16", "i64", "i32",
                                                   "u8",  "bool", "c128", "c64",  NULL};

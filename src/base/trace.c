#include "base/trace.h"

ts_tracer *ts_tracing;

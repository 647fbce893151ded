#include "base/trace.h"

ts_tracer *ts_tracing;
_Thread_local const ts_track *ts_tracing_on;

/* Where arrays meet Lua's garbage collector, which sees only their small userdata. */
#include <limits.h>

#include "bind/array.h"

static uint64_t unreported_bytes;

static uint64_t bytes_held(void)
{
    return ts_array_bytes_allocated() - ts_array_bytes_freed();
}

static uint64_t heap_bytes(lua_State *L)
{
    return 1024 * (uint64_t)lua_gc(L, LUA_GCCOUNT);
}

void ts_reclaim(lua_State *L)
{
    lua_gc(L, LUA_GCCOLLECT);
    ts_expression_free_operands();
}

/* An expression can let go of its operands only while there is room for its own values. */
void ts_leave_room(lua_State *L, ts_device *device, ts_dtype dtype, int rank, const int64_t *shape)
{
    if (!ts_expression_any_pending()) return;
    double bytes = (double)ts_dtype_size(dtype);
    for (int axis = 0; axis < rank; axis++) bytes *= (double)shape[axis];
    if (2 * bytes > (double)ts_device_available(device)) ts_reclaim(L);
}

/* Steps can fall behind, and in generational mode they never reach an array that has grown old. */
static void collect_if_doubled(lua_State *L)
{
    enum { SLACK_BYTES = 32 << 20 };
    static uint64_t least_held;
    if (bytes_held() < least_held) least_held = bytes_held();
    if (bytes_held() <= 2 * least_held + heap_bytes(L) + SLACK_BYTES) return;
    ts_reclaim(L);
    least_held = bytes_held();
}

static uint64_t bytes_of(const ts_array *a)
{
    return (uint64_t)ts_array_count(a) * ts_dtype_size(a->dtype);
}

/* It has no bytes yet, but it keeps its operands until it is collected. */
void ts_report_pending(const ts_array *a)
{
    unreported_bytes += bytes_of(a) / 8;
}

void ts_pace_collector(lua_State *L)
{
    static uint64_t seen;
    const uint64_t allocated = ts_array_bytes_allocated();
    unreported_bytes += allocated - seen;
    seen = allocated;
    const uint64_t kilobytes = unreported_bytes / 1024;
    /* A step may be a whole cycle, which takes longer than filling an array of the heap's size. */
    if (kilobytes < 1024 || (kilobytes < 4096 && unreported_bytes < 6 * heap_bytes(L))) return;
    unreported_bytes = 0;
    if (lua_gc(L, LUA_GCISRUNNING) != 1) return;
    lua_gc(L, LUA_GCSTEP, kilobytes < INT_MAX ? (int)kilobytes : INT_MAX);
    collect_if_doubled(L);
}

/* Most readers are the dropped temporaries of some expression, and only a collection can tell. It
 * is run when it costs less than evaluating them would. */
static void drop_dead_readers(lua_State *L, const ts_array *a)
{
    enum { EVALUATED_PER_BYTE_COLLECTED = 8 };
    if (lua_gc(L, LUA_GCISRUNNING) == 1 &&
        ts_array_reader_bytes(a) > EVALUATED_PER_BYTE_COLLECTED * heap_bytes(L))
        lua_gc(L, LUA_GCCOLLECT);
}

void ts_prepare(lua_State *L, const ts_array *a, ts_access access)
{
    if (access & TS_WRITE) drop_dead_readers(L, a);
    if (ts_array_is_pending(a)) ts_pace_collector(L);
    ts_error err;
    if (TS_TRY_TWICE(L, &(ts_array){0}, ts_array_prepare(a, access, &err)))
        ts_raise(L, "%s", err.message);
}

void ts_assign(lua_State *L, const char *function, const ts_array *target, int arg)
{
    /* The source leaves the stack, so that a collection can show that nothing else holds it. */
    ts_array source = ts_array_share(ts_test_pending(L, arg));
    lua_pushnil(L);
    lua_replace(L, arg);
    if (!ts_array_is_prepared(target, TS_WRITE)) drop_dead_readers(L, target);
    ts_error err;
    ts_status status = ts_array_move(target, &source, &err);
    if (status == TS_NO_MEMORY) {
        ts_reclaim(L);
        status = ts_array_move(target, &source, &err);
        ts_array_release(&source);
    }
    ts_check_status(L, function, status, &err);
}

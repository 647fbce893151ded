/* Where arrays meet Lua's garbage collector, which sees only their small userdata.
 *
 * Most arrays die young. In the generational mode, which the command sets, a step frees those in
 * about a microsecond, so that the next results reuse memory that is still in the cache. Steps
 * never reach what has grown old, so a full collection follows any lasting growth. */
#include "bind/array.h"
#include "bind/objects.h"

enum { LEAST_STEP_BYTES = 96 << 10, PENDING_PER_STEP = 32, EVALUATED_PER_BYTE_COLLECTED = 8 };

static uint64_t hidden_bytes; /* reported since the last full collection */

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

/* The growth of a quantity since its least value. */
static uint64_t rise(uint64_t *least, uint64_t now)
{
    if (now < *least) *least = now;
    return now - *least;
}

/* The state of the pending arrays at a collection. */
typedef struct backlog {
    uint64_t least_count, work;
} backlog;

static backlog backlog_now(void)
{
    return (backlog){ts_expression_pending_count(),
                     ts_array_bytes_allocated() + ts_expression_bytes_deferred()};
}

/* Pending arrays have no bytes, but only so many can exist. They call for a collection once their
 * values would have taken as long to work out. */
static bool has_piled_up(lua_State *L, backlog *since, uint64_t count)
{
    return rise(&since->least_count, ts_expression_pending_count()) >= count &&
           backlog_now().work - since->work >= EVALUATED_PER_BYTE_COLLECTED * heap_bytes(L);
}

/* What a full collection finds alive is old from then on, and so is a pending array whose bytes are
 * `coming`. Counting those as growth would have each such collection lead to the next. */
static void collect_if_grown(lua_State *L, uint64_t heap, uint64_t coming)
{
    enum { SLACK_BYTES = 3 << 20, HOARDED_BYTES = 32 << 20 };
    static uint64_t least_total, least_held;
    static backlog pending;
    const uint64_t grown = rise(&least_total, bytes_held() + heap) + hidden_bytes;
    const bool doubled = rise(&least_held, bytes_held()) > least_held + heap + HOARDED_BYTES;
    if (!has_piled_up(L, &pending, 2 * (uint64_t)PENDING_PER_STEP) &&
        grown < heap / 2 + SLACK_BYTES)
        return;
    lua_gc(L, LUA_GCCOLLECT);
    if (doubled) ts_expression_free_operands(), least_held = bytes_held();
    least_total = bytes_held() + heap_bytes(L) + coming;
    pending = backlog_now();
    hidden_bytes = 0;
}

/* At worst a step visits the whole heap, so the arrays between two are in proportion to it. */
static uint64_t step_bytes(uint64_t heap)
{
    return heap / 8 > LEAST_STEP_BYTES ? heap / 8 : LEAST_STEP_BYTES;
}

/* A step just before an array is made can free the one that it replaces; one just after would only
 * age it. So the bytes that are about to be taken count at once. */
static void pace(lua_State *L, uint64_t coming)
{
    static uint64_t next_step;
    static backlog pending;
    if (ts_array_bytes_allocated() + coming < next_step &&
        !has_piled_up(L, &pending, PENDING_PER_STEP))
        return;
    if (lua_gc(L, LUA_GCISRUNNING) != 1) return;
    lua_gc(L, LUA_GCSTEP, 0);
    const uint64_t heap = heap_bytes(L);
    collect_if_grown(L, heap, coming);
    next_step = ts_array_bytes_allocated() + coming + step_bytes(heap);
    pending = backlog_now();
}

void ts_pace_collector(lua_State *L)
{
    pace(L, 0);
}

static double bytes_of(ts_dtype dtype, int rank, const int64_t *shape)
{
    double bytes = (double)ts_dtype_size(dtype);
    for (int axis = 0; axis < rank; axis++) bytes *= (double)shape[axis];
    return bytes;
}

/* No more counts, since the array may be refused, and the next step would then be long in coming.
 */
static uint64_t credible(double bytes)
{
    enum { MOST_COMING = 64 << 20 };
    return bytes < 0 ? 0 : bytes < MOST_COMING ? (uint64_t)bytes : MOST_COMING;
}

void ts_leave_room(lua_State *L, ts_device *device, ts_dtype dtype, int rank, const int64_t *shape)
{
    const double bytes = bytes_of(dtype, rank, shape);
    pace(L, credible(bytes));
    /* An expression can let go of its operands only while there is room for its own values. */
    if (device && ts_expression_pending_count() && 2 * bytes > (double)ts_device_available(device))
        ts_reclaim(L);
}

void ts_report_bytes(lua_State *L, uint64_t bytes)
{
    hidden_bytes += bytes;
    if (lua_gc(L, LUA_GCISRUNNING) == 1) collect_if_grown(L, heap_bytes(L), 0);
}

/* Most readers are the dropped temporaries of some expression, and only a collection can tell. It
 * is run when it costs less than evaluating them would. */
static void drop_dead_readers(lua_State *L, const ts_array *a)
{
    if (lua_gc(L, LUA_GCISRUNNING) != 1) return;
    if (ts_array_reader_bytes(a) > step_bytes(heap_bytes(L))) lua_gc(L, LUA_GCSTEP, 0);
    if (ts_array_reader_bytes(a) > EVALUATED_PER_BYTE_COLLECTED * heap_bytes(L))
        lua_gc(L, LUA_GCCOLLECT);
}

void ts_prepare(lua_State *L, const ts_array *a, ts_access access)
{
    if (access & TS_WRITE) drop_dead_readers(L, a);
    if (ts_array_is_pending(a)) pace(L, credible(bytes_of(a->dtype, a->rank, a->shape)));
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

/* ts.parallel_for, ts.parallel_reduce and ts.explain. */
#include <stdlib.h>
#include <string.h>

#include "bind/array.h"
#include "bind/device.h"
#include "bind/kernel_results.h"
#include "bind/objects.h"
#include "parallel/split_launch.h"

int ts_open_kernel(lua_State *L);

typedef struct request {
    const char *caller;
    ts_range range;
    ts_signature signature;
    ts_stream *stream;
    bool has_stream, async, waits, future, tune;
    bool split; /* some of the kernel's arrays are */
} request;

/* Far enough from the integers' limits that counting cannot overflow. */
static bool read_small(lua_State *L, int index, int64_t *out)
{
    *out = lua_tointeger(L, index);
    return lua_isinteger(L, index) && *out > -(1LL << 40) && *out < 1LL << 40;
}

static bool read_plain_dimension(lua_State *L, ts_range *range)
{
    const int d = range->rank++;
    int64_t bounds[3] = {1, 0, 1};
    if (!lua_istable(L, -1)) {
        if (!read_small(L, -1, &bounds[1]) || bounds[1] < 0) return false;
    } else {
        int items = 0;
        int64_t position;
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1), items++)
            if (!read_small(L, -2, &position) || position != items + 1 || position > 3 ||
                !read_small(L, -1, &bounds[items]))
                return false;
        if (items < 2 || bounds[2] == 0) return false;
    }
    const int64_t span = (bounds[1] - bounds[0]) * (bounds[2] > 0 ? 1 : -1);
    range->first[d] = bounds[0], range->step[d] = bounds[2];
    range->group[d] = range->groups_before[d] = 0;
    range->count[d] = span < 0         ? 0
                      : bounds[2] == 1 ? span + 1
                                       : span / (bounds[2] > 0 ? bounds[2] : -bounds[2]) + 1;
    return true;
}

/* The usual ranges, which have no options. It may leave values on the stack. */
static bool read_plain_range(lua_State *L, ts_range *range)
{
    lua_pushvalue(L, 1);
    if (!lua_istable(L, 1)) return read_plain_dimension(L, range);
    double items = 1;
    int64_t position;
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) {
        if (!read_small(L, -2, &position) || position != range->rank + 1 ||
            position > TS_MOST_DIMENSIONS || !read_plain_dimension(L, range))
            return false;
        items *= (double)range->count[range->rank - 1] + 1;
    }
    return range->rank > 0 && items < 0x1p61;
}

/* Pushes op, init and the stream. */
static void read_full_range(lua_State *L, request *r)
{
    ts_range *range = &r->range;
    lua_pushstring(L, r->caller);
    lua_pushvalue(L, 1);
    ts_call_lua(L, "tessera.kernel.range", "parse", 2, 1);
    const int parsed = lua_gettop(L);
    *range = (ts_range){.independent = ts_flag_field(L, parsed, "independent")};
    r->async = ts_flag_field(L, parsed, "async"), r->future = ts_flag_field(L, parsed, "future");
    r->tune = ts_flag_field(L, parsed, "tune"), r->waits = ts_flag_field(L, parsed, "waits");
    const bool grouped = lua_getfield(L, parsed, "group") == LUA_TTABLE;
    lua_getfield(L, parsed, "dimensions");
    for (int d = 0; d < TS_MOST_DIMENSIONS && lua_rawgeti(L, -1, d + 1) == LUA_TTABLE;
         d++, range->rank++) {
        range->first[d] = ts_integer_field(L, -1, "first", 0);
        range->step[d] = ts_integer_field(L, -1, "step", 0);
        range->count[d] = ts_integer_field(L, -1, "count", 0);
        if (grouped) lua_rawgeti(L, parsed + 1, d + 1), range->group[d] = lua_tointeger(L, -1);
        lua_pop(L, 1 + grouped);
    }
    lua_settop(L, parsed);
    lua_getfield(L, parsed, "op");
    lua_getfield(L, parsed, "init");
    r->has_stream = lua_getfield(L, parsed, "stream") != LUA_TNIL;
    if (r->has_stream) r->stream = ts_check_stream(L, -1, r->caller);
    lua_remove(L, parsed);
}

/* Turns the stack from (range, kernel, ...) into the roots, with the stream or nil above them. */
static void read_launch(lua_State *L, const char *caller, bool reduces, request *r)
{
    if (lua_gettop(L) < 2) lua_settop(L, 2);
    const int top = lua_gettop(L);
    ts_range *range = &r->range;
    /* Field by field, since clearing whole structures would be a tenth of a small launch. */
    r->caller = caller, range->rank = 0, range->independent = range->without_init = false;
    r->stream = NULL, r->has_stream = r->async = r->waits = r->future = r->tune = false;
    const bool plain = read_plain_range(L, range);
    lua_settop(L, top);
    if (plain)
        lua_pushnil(L), lua_pushnil(L), lua_pushnil(L);
    else
        read_full_range(L, r);
    if (!lua_isfunction(L, 2))
        ts_raise(L, "%s: the kernel must be a function, not %s", caller, ts_describe(L, 2));
    lua_copy(L, 2, 1), lua_copy(L, top + 1, 2);
    lua_copy(L, top + 3, top + 1), lua_pop(L, 1);
    lua_rotate(L, 3, 1);
    ts_signature *s = &r->signature;
    s->roots = top + 1, s->rank = range->rank, s->reduces = reduces, s->guesses = true;
    s->unit_steps = s->on_device = s->task = s->typing = 0;
    s->origin = r->async || r->future ? ts_script_of(L, TS_ROOT_KERNEL) : 0;
    for (int d = 0; d < TS_MOST_DIMENSIONS; d++) {
        s->unit_steps |= (int64_t)(d < range->rank && range->step[d] == 1) << d;
        s->group[d] = d < range->rank ? range->group[d] : 0;
    }
}

static void raise_from_compiler(lua_State *L, const char *function, const ts_signature *signature,
                                int64_t a, int64_t b, int64_t c)
{
    ts_push_request(L, signature);
    lua_pushinteger(L, a), lua_pushinteger(L, b), lua_pushinteger(L, c);
    ts_call_lua(L, "tessera.kernel.compile", function, 4, 0);
}

static _Noreturn void refuse_mixing(lua_State *L, const request *r, const ts_kernel *kernel,
                                    const ts_error *err)
{
    for (int64_t i = 1; i < kernel->plan.arrays.count; i++)
        if (ts_array_device(kernel->arrays[i]) != ts_array_device(kernel->arrays[0]))
            raise_from_compiler(L, "raise_mixed", &r->signature, 1, i + 1, 0);
    ts_raise(L, "%s: %s", r->caller, err->message);
}

static const char *name_of(const ts_device *device)
{
    return device ? ts_device_facts_of(device)->name : "cpu";
}

/* Where the arrays are; with none, the stream's device or the default one. */
static ts_device *device_for(lua_State *L, const request *r, const ts_kernel *kernel)
{
    if (r->split) return ts_split_kernel_device(kernel);
    ts_device *given = r->stream ? ts_stream_device(r->stream) : NULL, *device;
    if (kernel->plan.arrays.count == 0) return r->has_stream ? given : ts_default_device();
    ts_error err;
    if (ts_arrays_device((int)kernel->plan.arrays.count, kernel->arrays, &device, &err))
        refuse_mixing(L, r, kernel, &err);
    if (r->has_stream && given != device)
        ts_raise(
            L, "%s: the stream is of %s, but the kernel's arrays are on %s; use ts.stream(\"%s\")",
            r->caller, name_of(given), name_of(device), name_of(device));
    return device;
}

/* Which arrays a kernel uses shows only once it is compiled, so the last launch's target is tried
 * first. */
static ts_kernel *find_for_device(lua_State *L, request *r, ts_device **device)
{
    static bool last_on_device, any_launched;
    r->signature.on_device = any_launched ? last_on_device : ts_default_device() != NULL;
    for (int tries = 0; tries < 2; tries++) {
        ts_kernel *kernel = ts_find_kernel(L, r->caller, &r->signature);
        r->split = ts_kernel_has_splits(kernel);
        *device = device_for(L, r, kernel);
        any_launched = true, last_on_device = *device != NULL;
        if (r->signature.on_device == last_on_device) {
            for (int64_t i = 0; !r->split && i < kernel->plan.arrays.count; i++)
                ts_kernel_bind_array(kernel, i);
            return kernel;
        }
        r->signature.on_device = last_on_device;
    }
    ts_raise(L, "%s: a table that the kernel reads gives an array on another device each time",
             r->caller);
}

/* Leaves r->stream as the one to run on: NULL for the CPU. */
static ts_kernel *prepare(lua_State *L, request *r, ts_verdict *verdict, ts_race *race)
{
    ts_device *device;
    ts_kernel *kernel = find_for_device(L, r, &device);
    if (r->split) return r->stream = NULL, *verdict = TS_RUNNABLE, kernel;
    *verdict = ts_kernel_prepare(kernel, &r->range, race);
    if (*verdict == TS_BADLY_GUESSED && r->signature.guesses) {
        r->signature.guesses = false;
        return prepare(L, r, verdict, race);
    }
    if (device && !r->stream) r->stream = ts_main_stream(device);
    return kernel;
}

/* A collection can run finalizers that launch this kernel, so after one all is prepared anew. */
static ts_kernel *start(lua_State *L, request *r, ts_pending **pending)
{
    for (bool collected = false;; collected = true) {
        ts_verdict verdict;
        ts_race race;
        ts_kernel *kernel = prepare(L, r, &verdict, &race);
        if (verdict == TS_RACY)
            raise_from_compiler(L, "raise_race", &r->signature, race.write + 1, race.other + 1, 0);
        if (!r->stream) return kernel;
        ts_error err;
        ts_status status = ts_kernel_begin(kernel, r->stream, r->tune, pending, &err);
        if (!status && !*pending && r->waits && !(status = ts_stream_wait(r->stream, &err)))
            status = ts_launches_check(false, &err);
        if (status != TS_NO_MEMORY || collected) {
            ts_check_status(L, r->caller, status, &err);
            return kernel;
        }
        ts_reclaim(L);
    }
}

/* It uses the main streams, and has ended when it returns if it could have failed. */
static ts_kernel *launch_split(lua_State *L, request *r, ts_kernel *kernel, ts_slot *totals,
                               ts_fault *fault)
{
    ts_split_outcome outcome = {.totals = totals};
    ts_error err;
    ts_device *unused;
    lua_Debug function; /* ranks tell kernels apart by their lines */
    lua_pushvalue(L, TS_ROOT_KERNEL);
    lua_getinfo(L, ">S", &function);
    const uint64_t numbers =
        ts_digest_numbers((const ts_compiled *)kernel) + (uint64_t)function.linedefined;
    ts_status status = ts_split_launch(kernel, &r->range, numbers, r->tune, &outcome, &err);
    if (status == TS_NO_MEMORY && !outcome.begun) {
        ts_reclaim(L);
        kernel = find_for_device(L, r, &unused);
        status = r->split ? ts_split_launch(kernel, &r->range, numbers, r->tune, &outcome, &err)
                          : status;
    }
    if (!status && r->waits && !(status = ts_devices_wait(&err)))
        status = ts_launches_check(false, &err);
    ts_check_status(L, r->caller, status, &err);
    if (outcome.verdict == TS_RACY)
        raise_from_compiler(L, "raise_race", &r->signature, outcome.race.write + 1,
                            outcome.race.other + 1, 0);
    *fault = outcome.fault;
    if (outcome.verdict == TS_RUNNABLE) return kernel;
    r->signature.guesses = false;
    return launch_split(L, r, find_for_device(L, r, &unused), totals, fault);
}

static int launch(lua_State *L, const char *caller, bool reduces)
{
    if (ts_interprets_kernels()) {
        ts_call_lua(L, "tessera.kernel.interpreter", caller, lua_gettop(L), LUA_MULTRET);
        return lua_gettop(L);
    }
    request r;
    read_launch(L, caller, reduces, &r);
    ts_future *future = r.future ? ts_push_future(L) : NULL;
    const int future_index = lua_gettop(L);
    ts_pending *pending = NULL;
    ts_kernel *kernel = start(L, &r, &pending);
    if (r.stream && r.async && !reduces) return ts_pending_defer(pending), 0;
    ts_slot own_totals[TS_TOTAL_SLOTS], *totals = future ? future->totals : own_totals;
    ts_fault fault = {0};
    ts_error err;
    if (r.split)
        kernel = launch_split(L, &r, kernel, totals, &fault);
    else if (!r.stream)
        ts_check_status(L, caller, ts_kernel_launch(kernel, totals, &fault, &err), &err);
    else if (!future)
        ts_check_status(L, caller, ts_pending_finish(pending, totals, &fault, &err), &err);
    if (fault.site)
        raise_from_compiler(L, "raise_fault", &r.signature, fault.site, fault.details[0],
                            fault.details[1]);
    if (!reduces) return 0;
    const bool empty = ts_iterations(&r.range) == 0;
    if (!future) return ts_push_totals(L, kernel, totals, TS_ROOT_INIT, empty);
    future->pending = pending;
    ts_future_keep(L, future_index, kernel);
    future->empty = empty;
    lua_settop(L, future_index);
    return 1;
}

static int l_parallel_for(lua_State *L)
{
    return launch(L, "parallel_for", false);
}

static int l_parallel_reduce(lua_State *L)
{
    return launch(L, "parallel_reduce", true);
}

static int push_text(lua_State *L)
{
    lua_pushstring(L, lua_touserdata(L, 1));
    return 1;
}

/* Explaining a launch on the CPU needs no C compiler. */
static char *explain(lua_State *L, request *r, ts_error *err)
{
    ts_push_request(L, &r->signature);
    ts_call_lua(L, "tessera.kernel.compile", "kernel", 1, 1);
    lua_getfield(L, -1, "device_of_arrays");
    const bool on_device = lua_isnil(L, -1)
                               ? (r->has_stream ? r->stream != NULL : ts_default_device() != NULL)
                               : strcmp(lua_tostring(L, -1), "cpu") != 0;
    if (on_device) {
        ts_verdict verdict;
        ts_race race;
        r->range.independent = true;
        ts_kernel *kernel = prepare(L, r, &verdict, &race);
        if (r->stream) return ts_kernel_device_text(kernel, r->stream, err);
    }
    lua_getfield(L, (int)r->signature.roots + 2, "source");
    return ts_kernel_text(NULL, luaL_checkstring(L, -1), err);
}

static int l_explain(lua_State *L)
{
    request r;
    read_launch(L, "explain", false, &r);
    r.signature.reduces = !lua_isnil(L, TS_ROOT_OP) || !lua_isnil(L, TS_ROOT_INIT);
    ts_error err;
    char *text = explain(L, &r, &err);
    ts_check_status(L, "explain", text ? TS_OK : TS_NO_MEMORY, &err);
    lua_pushcfunction(L, push_text), lua_pushlightuserdata(L, text);
    const int failed = lua_pcall(L, 1, 1, 0);
    free(text);
    return failed ? lua_error(L) : 1;
}

static int l_typed(lua_State *L) /* typed(range, f, ...) -> a plan that says what f returns */
{
    request r;
    read_launch(L, "parallel_for", false, &r);
    r.signature.typing = TS_TYPING_KERNEL;
    ts_push_compiled(L, ts_find_kernel(L, r.caller, &r.signature));
    lua_getiuservalue(L, -1, 2);
    return 1;
}

int ts_open_kernel(lua_State *L)
{
    static const luaL_Reg functions[] = {{"parallel_for", l_parallel_for},
                                         {"parallel_reduce", l_parallel_reduce},
                                         {"explain", l_explain},
                                         {"typed", l_typed},

                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

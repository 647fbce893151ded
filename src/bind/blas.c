/* ts.blas. A routine that is called directly is a task that runs at once. */
#include <complex.h>
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "bind/tasks.h"
#include "linalg/blas_task.h"

#define FACTOR(name)                                                                               \
    {                                                                                              \
        name, "number|array"                                                                       \
    }
#define OP(suffix)                                                                                 \
    {"transpose" suffix, "boolean"},                                                               \
    {                                                                                              \
        "adjoint" suffix, "boolean"                                                                \
    }

static const ts_option OPTIONS[][7] = {
    [TS_TAKES_TRIANGLE] = {{"triangle", "string"}},
    [TS_GENERAL_PRODUCT] = {FACTOR("alpha"), FACTOR("beta"), OP("_a"), OP("_b")},
    [TS_RANK_UPDATE] = {FACTOR("alpha"), FACTOR("beta"), OP(""), {"triangle", "string"}},
    [TS_TRIANGULAR_PRODUCT] =
        {FACTOR("alpha"), OP(""), {"side", "string"}, {"triangle", "string"}, {"unit", "boolean"}},
    [TS_REFLECTION] = {OP(""), {"side", "string"}}};

static ts_number check_factor(lua_State *L, const char *function, const char *name)
{
    ts_scalar scalar;
    ts_number value = NAN;
    if (lua_type(L, -1) == LUA_TNUMBER)
        value = lua_tonumber(L, -1);
    else if (ts_to_scalar(L, -1, &scalar))
        ts_store_scalar(&value, TS_C128, scalar, &(ts_error){0});
    if (!isfinite(creal(value)) || !isfinite(cimag(value)))
        ts_raise(L, "%s: option '%s' must be a finite number, not %s", function, name,
                 ts_describe(L, -1));
    return value;
}

static void set_op(lua_State *L, const char *function, const char *name, ts_op *op)
{
    if (!lua_toboolean(L, -1)) return;
    if (*op) ts_raise(L, "%s: a matrix takes 'transpose' or 'adjoint', not both", function);
    *op = name[0] == 't' ? TS_TRANSPOSE : TS_ADJOINT;
}

/* The option's value is at the top, and is of its kind. */
static void read_option(lua_State *L, const char *name, ts_blas_call *call)
{
    static const char *const sides[] = {"left", "right", NULL}, *const parts[] = {"lower", "upper",
                                                                                  NULL};
    const char *function = call->routine->name;
    if (strcmp(name, "alpha") == 0)
        call->alpha = check_factor(L, function, name);
    else if (strcmp(name, "beta") == 0)
        call->beta = check_factor(L, function, name);
    else if (strcmp(name, "side") == 0)
        call->how.right = ts_check_choice(L, lua_gettop(L), function, "option 'side'", sides);
    else if (strcmp(name, "triangle") == 0)
        call->how.upper = ts_check_choice(L, lua_gettop(L), function, "option 'triangle'", parts);
    else if (strcmp(name, "unit") == 0)
        call->how.unit = lua_toboolean(L, -1);
    else
        set_op(L, function, name, strstr(name, "_b") ? &call->op_b : &call->how.op);
}

/* Records a call on the values from index `first` on. */
static void record(lua_State *L, const ts_blas_routine *routine, int first, bool spawned)
{
    const int count = (int)strlen(routine->operands), options = first + count;
    if (lua_gettop(L) > options)
        ts_raise(L, "%s: it takes %d array%s and a table of options, not %d arguments",
                 routine->name, count, count > 1 ? "s" : "", lua_gettop(L) - first + 1);
    lua_settop(L, options);
    ts_task_operand operands[TS_MOST_BLAS_OPERANDS];
    for (int i = 0; i < count; i++) {
        operands[i] = ts_unwrap_operand(L, first + i, routine->name, spawned);
        if (!operands[i].view)
            ts_raise(L, "%s: %c must be an array or a tile, not %s", routine->name,
                     toupper(routine->operands[i]), ts_describe(L, first + i));
    }
    ts_check_options(L, options, routine->name, OPTIONS[routine->kind]);
    lua_Debug frame;
    ts_blas_call call = {routine, 1, .origin = ts_present_origin(L, &frame)};
    if (lua_istable(L, options))
        for (lua_pushnil(L); lua_next(L, options); lua_pop(L, 1))
            read_option(L, lua_tostring(L, -2), &call);
    ts_error err;
    ts_check_status(L, routine->name, ts_record_blas(&call, operands, &err), &err);
}

static int l_routine(lua_State *L)
{
    const ts_blas_routine *routine = lua_touserdata(L, lua_upvalueindex(1));
    ts_finish_tasks(L);
    record(L, routine, 1, false);
    ts_error err;
    const ts_status status = ts_recording_run(&err);
    ts_recording_clear_failure();
    if (status) ts_raise_task_failure(L, status, &err);
    return 0;
}

bool ts_spawn_blas(lua_State *L)
{
    if (lua_tocfunction(L, 1) != l_routine) return false;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_getupvalue(L, 1, 1);
    const ts_blas_routine *routine = lua_touserdata(L, -1);
    lua_pop(L, 1);
    record(L, routine, 2, true);
    return true;
}

int ts_open_blas(lua_State *L)
{
    lua_createtable(L, 0, TS_BLAS_ROUTINES);
    for (int i = 0; i < TS_BLAS_ROUTINES; i++) {
        lua_pushlightuserdata(L, (void *)&ts_blas_routines[i]);
        lua_pushcclosure(L, l_routine, 1);
        lua_setfield(L, -2, ts_blas_routines[i].name);
    }
    return 1;
}

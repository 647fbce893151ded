#include "bind/kernel_guards.h"

#include <string.h>
#include <xxhash.h>

#include "bind/kernel_bytecode.h"
#include "bind/split.h"

typedef struct walk {
    lua_State *L;
    int roots, objects; /* input i is at objects + 1 + i */
    bool task;
} walk;

static void push_size(lua_State *L, int table)
{
    lua_Integer size = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) size++;
    lua_pushinteger(L, size);
}

/* A split array stands as its `whole`. */
static const ts_array *test_input(const walk *w, int index, bool split)
{
    lua_State *L = w->L;
    const ts_split *a = ts_test_split(L, index);
    if (a || split) return a && split ? &a->whole : NULL;
    return w->task ? ts_test_pending(L, index) : ts_test_array(L, index);
}

static int64_t extent_of(const walk *w, int index, int64_t axis)
{
    return test_input(w, index, ts_test_split(w->L, index))->shape[axis];
}

/* The parent has passed its own guard, so the step is sure to apply. */
static void push_input(const walk *w, const ts_input_guard *guard, int64_t i)
{
    lua_State *L = w->L;
    const int parent = w->objects + 1 + (int)guard->parent;
    switch (guard->step) {
    case TS_STEP_ARGUMENT: lua_pushvalue(L, w->roots + (int)guard->key - 1); break;
    case TS_STEP_UPVALUE: lua_getupvalue(L, parent, (int)guard->key); break;
    case TS_STEP_LENGTH: lua_len(L, parent); break;
    case TS_STEP_EXTENT: lua_pushinteger(L, extent_of(w, parent, guard->key - 1)); break;
    case TS_STEP_SIZE: push_size(L, parent); break;
    default: lua_rawgeti(L, w->objects, 2 * i + 1), lua_gettable(L, parent);
    }
}

/* Pops the value at the top. */
static bool equals_object(const walk *w, int64_t i)
{
    lua_rawgeti(w->L, w->objects, 2 * i + 2);
    const bool equal =
        lua_rawequal(w->L, -1, -2) && lua_isinteger(w->L, -1) == lua_isinteger(w->L, -2);
    lua_pop(w->L, 2);
    return equal;
}

static bool is_of_class(const walk *w, const ts_input_guard *guard, int64_t i)
{
    lua_State *L = w->L;
    const ts_array *a;
    switch (guard->class) {
    case TS_CLASS_INTEGER: return lua_isinteger(L, -1);
    case TS_CLASS_FLOAT: return lua_type(L, -1) == LUA_TNUMBER && !lua_isinteger(L, -1);
    case TS_CLASS_TABLE: return lua_istable(L, -1);
    case TS_CLASS_CONSTANT: return lua_pushvalue(L, -1), equals_object(w, i);
    case TS_CLASS_FUNCTION:
        if (i == 0) return true;
        return lua_isfunction(L, -1) && (ts_push_bytecode(L, -1), equals_object(w, i));
    default:
        return (a = test_input(w, -1, guard->layout < 0)) && ts_array_layout(a) == guard->layout;
    }
}

static void fill_slots(const walk *w, ts_compiled *compiled)
{
    ts_kernel *kernel = &compiled->kernel;
    for (int i = 0; i < compiled->guards.count; i++) {
        const ts_input_guard *guard = &compiled->guards.rows[i];
        const int index = w->objects + 1 + i;
        if (guard->class == TS_CLASS_INTEGER)
            kernel->slots[guard->slot].i = lua_tointeger(w->L, index);
        if (guard->class == TS_CLASS_FLOAT)
            kernel->slots[guard->slot].f = lua_tonumber(w->L, index);
        if (guard->class == TS_CLASS_COMPLEX)
            memcpy(&kernel->slots[guard->slot],
                   ts_array_acquire(ts_test_array(w->L, index), TS_READ), 2 * sizeof(double));
    }
    for (int64_t i = 0; i < kernel->plan.arrays.count; i++)
        kernel->arrays[i] = test_input(w, w->objects + 1 + (int)kernel->plan.arrays.rows[i].guard,
                                       kernel->plan.arrays.rows[i].split);
}

uint64_t ts_digest_numbers(const ts_compiled *compiled)
{
    uint64_t digest = 0;
    for (int i = 0; i < compiled->guards.count; i++) {
        const ts_input_guard *guard = &compiled->guards.rows[i];
        if (guard->class < TS_CLASS_INTEGER || guard->class > TS_CLASS_COMPLEX) continue;
        const size_t bytes = (guard->class == TS_CLASS_COMPLEX ? 2 : 1) * sizeof(ts_slot);
        digest = XXH3_64bits_withSeed(&compiled->kernel.slots[guard->slot], bytes, digest);
    }
    return digest;
}

/* The walk can run a script's metamethods and finalizers, even another launch of this kernel, so
 * the slots are filled only after it. */
bool ts_bind_inputs(lua_State *L, ts_compiled *compiled, int roots)
{
    luaL_checkstack(L, (int)compiled->guards.count + LUA_MINSTACK, "a kernel's inputs");
    lua_getiuservalue(L, -1, 1);
    const walk w = {L, roots, lua_gettop(L), compiled->signature.task != 0};
    for (int64_t i = 0; i < compiled->guards.count; i++) {
        push_input(&w, &compiled->guards.rows[i], i);
        if (is_of_class(&w, &compiled->guards.rows[i], i)) continue;
        lua_settop(L, w.objects - 1);
        return false;
    }
    fill_slots(&w, compiled);
    return true;
}

#include "bind/kernel_store.h"

#include <string.h>
#include <xxhash.h>

#include "bind/kernel_bytecode.h"
#include "bind/objects.h"
#include "bind/split.h"

/* Beyond these, code is dropped, to come back from the cache on disk if it is needed again. */
enum { MOST_VARIANTS = 32, MOST_KERNELS = 1000 };

static const char COMPILED[] = "tessera.kernel";
static char store_key; /* in the registry: bytecode -> variants, newest first; [1] counts them */

static int l_layout_of(lua_State *L)
{
    const ts_split *split = ts_test_split(L, 1);
    const ts_array *a = split ? &split->whole : ts_check_pending(L, 1);
    lua_pushinteger(L, ts_array_layout(a));
    lua_pushinteger(L, ts_unit_axis(a));
    return 2;
}

int64_t ts_script_of(lua_State *L, int function)
{
    lua_Debug about;
    lua_pushvalue(L, function);
    lua_getinfo(L, ">S", &about);
    return (int64_t)XXH3_64bits(about.short_src, strlen(about.short_src));
}

void ts_push_compiled(lua_State *L, const ts_kernel *kernel)
{
    int index = lua_gettop(L);
    while (lua_touserdata(L, index) != kernel) index--;
    lua_pushvalue(L, index);
}

void ts_push_request(lua_State *L, const ts_signature *signature)
{
    lua_newtable(L);
    lua_createtable(L, (int)signature->roots, 1);
    for (int i = 1; i <= signature->roots; i++) lua_pushvalue(L, i), lua_rawseti(L, -2, i);
    ts_set_integer(L, "n", signature->roots);
    lua_setfield(L, -2, "roots");
    ts_set_integer(L, "rank", signature->rank);
    ts_set_integer(L, "unit_steps", signature->unit_steps);
    ts_set_flag(L, "reduces", signature->reduces != 0);
    ts_set_flag(L, "guesses", signature->guesses != 0);
    ts_set_flag(L, "on_device", signature->on_device != 0);
    ts_set_flag(L, "task", signature->task != 0);
    ts_set_flag(L, "typing", signature->typing != 0);
    ts_set_flag(L, "of_elements", signature->typing == TS_TYPING_ELEMENTS);
    lua_pushcfunction(L, l_layout_of), lua_setfield(L, -2, "layout_of");
    if (!signature->group[0]) return;
    lua_newtable(L);
    for (int d = 0; d < signature->rank; d++)
        lua_pushinteger(L, signature->group[d]), lua_rawseti(L, -2, d + 1);
    lua_setfield(L, -2, "group");
}

static int release_compiled(lua_State *L)
{
    ts_compiled *compiled = luaL_checkudata(L, 1, COMPILED);
    ts_library_free(compiled->kernel.library);
    compiled->kernel.library = NULL;
    compiled->signature.roots = 0; /* matches no launch */
    return 0;
}

/* The plan, at `plan`, keeps the string alive. */
static const void *read_rows(lua_State *L, int plan, const char *name, size_t size, int64_t *count)
{
    size_t bytes;
    lua_getfield(L, plan, name);
    const char *rows = luaL_checklstring(L, -1, &bytes);
    lua_pop(L, 1);
    *count = (int64_t)(bytes / size);
    return rows;
}

#define READ_ROWS(owner, name)                                                                     \
    ((owner)->name.rows =                                                                          \
         read_rows(L, plan, #name, sizeof *(owner)->name.rows, &(owner)->name.count))

static ts_kernel_plan read_plan(lua_State *L, int plan)
{
    ts_kernel_plan p = {.irregular = ts_flag_field(L, plan, "irregular"),
                        .in_lockstep = ts_flag_field(L, plan, "in_lockstep"),
                        .crosswise = ts_flag_field(L, plan, "crosswise"),
                        .by_function = ts_flag_field(L, plan, "by_function"),
                        .in_sequence = ts_flag_field(L, plan, "in_sequence")};
    READ_ROWS(&p, terms), READ_ROWS(&p, forms), READ_ROWS(&p, symbols), READ_ROWS(&p, assumptions);
    READ_ROWS(&p, accesses), READ_ROWS(&p, loops), READ_ROWS(&p, arrays), READ_ROWS(&p, totals);
    return p;
}

/* It lies in a userdata that the plan keeps. */
static ts_device_code *read_device_code(lua_State *L, int plan)
{
    lua_getfield(L, plan, "device");
    const int facts = lua_gettop(L);
    ts_device_code *code = lua_newuserdatauv(L, sizeof *code, 0);
    lua_setfield(L, facts, "code");
    *code = (ts_device_code){.value_count = ts_integer_field(L, facts, "value_count", 0),
                             .unrolled = ts_integer_field(L, facts, "unrolled", 0),
                             .private_bytes = ts_integer_field(L, facts, "private_bytes", 0),
                             .local_bytes = ts_integer_field(L, facts, "local_bytes", 0),
                             .fast_can_fault = ts_flag_field(L, facts, "fast_can_fault"),
                             .values_in_buffer = ts_flag_field(L, facts, "values_in_buffer")};
    int64_t length;
    code->text = read_rows(L, facts, "text", 1, &length);
    code->sites = read_rows(L, facts, "sites", 1, &code->sites_bytes);
    lua_pop(L, 1);
    return code;
}

/* The slots, the numbers and the arrays follow the kernel in its userdata. */
static void push_compiled(lua_State *L, const char *caller, const ts_signature *signature)
{
    ts_push_request(L, signature);
    ts_call_lua(L, "tessera.kernel.compile", "kernel", 1, 1);
    const int plan = lua_gettop(L);
    ts_kernel kernel = {read_plan(L, plan), .stale = true};
    const int64_t *constants =
        read_rows(L, plan, "numbers", sizeof *constants, &kernel.plan.number_count);
    kernel.slot_count = ts_integer_field(L, plan, "slots", 0);
    if (signature->on_device) kernel.on_devices = read_device_code(L, plan);
    const int64_t words =
        kernel.slot_count + 2 * kernel.plan.number_count + kernel.plan.arrays.count;
    ts_compiled *compiled = ts_push_object(L, sizeof *compiled + (size_t)words * sizeof(ts_slot), 2,
                                           COMPILED, release_compiled);
    kernel.slots = (ts_slot *)(compiled + 1);
    kernel.plan.numbers = memcpy(kernel.slots + kernel.slot_count, constants,
                                 (size_t)kernel.plan.number_count * sizeof *constants);
    kernel.arrays = (const ts_array **)(kernel.plan.numbers + 2 * kernel.plan.number_count);
    *compiled = (ts_compiled){kernel, .signature = *signature};
    READ_ROWS(compiled, guards);
    if (signature->task) READ_ROWS(compiled, sites);
    lua_getfield(L, plan, "objects"), lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, plan), lua_setiuservalue(L, -2, 2);
    lua_getfield(L, plan, "source");
    const char *source = luaL_checkstring(L, -1);
    ts_error err;
    if (!signature->typing)
        ts_check_status(L, caller, ts_kernel_load(&compiled->kernel, source, &err), &err);
    lua_pushnil(L), lua_setfield(L, plan, "source");
    lua_pop(L, 1);
    lua_replace(L, plan);
    lua_settop(L, plan);
}

/* Adds the kernel at the top to the variants of the bytecode at `key`. */
static void remember(lua_State *L, int key)
{
    const int compiled = lua_gettop(L);
    lua_Integer count = 0;
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &store_key) == LUA_TTABLE)
        lua_rawgeti(L, -1, 1), count = lua_tointeger(L, -1), lua_pop(L, 1);
    if (count == 0 || count == MOST_KERNELS) {
        lua_newtable(L);
        lua_pushvalue(L, -1), lua_rawsetp(L, LUA_REGISTRYINDEX, &store_key);
    }
    const int store = lua_gettop(L);
    lua_pushinteger(L, count % MOST_KERNELS + 1), lua_rawseti(L, store, 1);
    lua_pushvalue(L, key);
    lua_newtable(L);
    lua_pushvalue(L, compiled), lua_rawseti(L, -2, 1);
    lua_pushvalue(L, key);
    const bool has_others = lua_rawget(L, store) == LUA_TTABLE;
    for (int i = 1; has_others && i < MOST_VARIANTS; i++)
        lua_rawgeti(L, -1, i), lua_rawseti(L, -3, i + 1);
    lua_pop(L, 1);
    lua_rawset(L, store);
    lua_settop(L, compiled);
}

static ts_kernel *find_variant(lua_State *L, int key, const ts_signature *signature)
{
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &store_key) != LUA_TTABLE) return NULL;
    lua_pushvalue(L, key);
    if (lua_rawget(L, -2) != LUA_TTABLE) return NULL;
    for (int i = 1; lua_rawgeti(L, -1, i) == LUA_TUSERDATA; i++, lua_pop(L, 1)) {
        ts_compiled *compiled = lua_touserdata(L, -1);
        if (memcmp(&compiled->signature, signature, sizeof *signature) == 0 &&
            ts_bind_inputs(L, compiled, TS_ROOT_KERNEL))
            return &compiled->kernel;
    }
    return NULL;
}

ts_kernel *ts_find_kernel(lua_State *L, const char *caller, const ts_signature *signature)
{
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    ts_push_bytecode(L, TS_ROOT_KERNEL);
    const int key = lua_gettop(L);
    if (lua_isnil(L, key)) lua_pushvalue(L, TS_ROOT_KERNEL), lua_replace(L, key);
    ts_kernel *kernel = find_variant(L, key, signature);
    if (kernel) return kernel;
    push_compiled(L, caller, signature);
    remember(L, key);
    ts_compiled *compiled = lua_touserdata(L, -1);
    if (!ts_bind_inputs(L, compiled, TS_ROOT_KERNEL))
        ts_raise(L,
                 "%s: a table that the kernel reads gives another kind of value each time; copy "
                 "the value to a local first",
                 caller);
    return &compiled->kernel;
}

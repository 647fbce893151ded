/* Keeping ranks alike, and telling whether they are. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "bind/array.h"
#include "bind/mpi.h"
#include "bind/split.h"
#include "bind/tasks.h"
#include "comm/comm.h"

enum { DEEPEST_HASHED = 32, GENERATOR_WORDS = 4 /* of Lua 5.4's xoshiro256 */ };

static uint64_t mixed(uint64_t first, uint64_t second)
{
    return XXH3_64bits_withSeed(&second, sizeof second, first);
}

static uint64_t digest_array(lua_State *L, int index)
{
    lua_pushvalue(L, index);
    const ts_array *a = ts_check_contiguous(L, lua_gettop(L), ts_test_pending(L, -1)->dtype);
    const uint64_t form =
        XXH3_64bits_withSeed(a->shape, (size_t)a->rank * sizeof *a->shape, a->dtype);
    const size_t bytes = (size_t)ts_array_count(a) * ts_dtype_size(a->dtype);
    const uint64_t digest = XXH3_64bits_withSeed(ts_array_acquire(a, TS_READ), bytes, form);
    lua_pop(L, 1);
    return digest;
}

/* Replaces the __pairs on top of the stack by a plain table of what it gives for the value at
 * index, and returns that table's index. */
static int replace_by_fields(lua_State *L, int index)
{
    const int fields = lua_gettop(L);
    lua_newtable(L);
    lua_insert(L, fields);
    lua_pushvalue(L, index);
    for (lua_call(L, 1, 3);; lua_rawset(L, fields)) {
        for (int i = 1; i <= 3; i++) lua_pushvalue(L, fields + i);
        lua_call(L, 2, 2);
        if (lua_isnil(L, -2)) break;
        lua_copy(L, -2, fields + 3);
    }
    lua_settop(L, fields);
    return fields;
}

static uint64_t digest_value(lua_State *L, int index, int memo, int depth);

/* A sum, since the order of a table's fields differs between processes. A table is remembered with
 * its depth, so that cycles end, shared parts cost little, and neither depends on that order. */
static uint64_t digest_table(lua_State *L, int index, int memo, int depth)
{
    if (depth == DEEPEST_HASHED) return LUA_TTABLE;
    const lua_Integer key =
        (lua_Integer)(uintptr_t)lua_topointer(L, index) * DEEPEST_HASHED + depth;
    const bool known = lua_rawgeti(L, memo, key) != LUA_TNIL;
    uint64_t sum = (uint64_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    if (known) return sum;
    const bool has_pairs = luaL_getmetafield(L, index, "__pairs"); /* as a frame does */
    if (has_pairs) index = replace_by_fields(L, index);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        const int top = lua_gettop(L);
        sum +=
            mixed(digest_value(L, top - 1, memo, depth + 1), digest_value(L, top, memo, depth + 1));
    }
    lua_pop(L, has_pairs);
    lua_pushinteger(L, (lua_Integer)sum);
    lua_rawseti(L, memo, key);
    return sum;
}

static uint64_t digest_value(lua_State *L, int index, int memo, int depth)
{
    luaL_checkstack(L, 12, NULL);
    const int type = lua_type(L, index);
    if (type == LUA_TTABLE) return digest_table(L, index, memo, depth);
    if (type == LUA_TSTRING) return XXH3_64bits(lua_tostring(L, index), lua_rawlen(L, index));
    if (lua_isinteger(L, index)) return mixed(LUA_NUMTYPES, (uint64_t)lua_tointeger(L, index));
    if (type == LUA_TNUMBER) return XXH3_64bits(&(double){lua_tonumber(L, index)}, sizeof(double));
    if (ts_test_split(L, index)) return ts_split_digest(ts_test_split(L, index), 0);
    if (ts_test_pending(L, index)) return digest_array(L, index);
    return mixed((uint64_t)type, (uint64_t)lua_toboolean(L, index));
}

uint64_t ts_digest(lua_State *L, int index)
{
    index = lua_absindex(L, index);
    lua_newtable(L);
    const uint64_t digest = digest_value(L, index, lua_gettop(L), 0);
    lua_pop(L, 1);
    return digest;
}

void ts_meet_on_values(lua_State *L, const char *function, int first, int last)
{
    if (ts_rank_count() == 1) return;
    ts_finish_tasks(L); /* else a rank that reads their arrays would start them alone */
    uint64_t digest = 0;
    for (int i = first; i <= last; i++) digest = mixed(digest, ts_digest(L, i));
    ts_error err;
    ts_check_status(L, function, ts_meet(function, digest, &err), &err);
}

/* Lua hashes text with a seed that differs in each process. Other keys keep Lua's order. */
typedef struct table_key {
    const char *text; /* NULL for another type */
    size_t length;
    lua_Integer position, number;
    int type;
} table_key;

static int compare_keys(const void *first, const void *second)
{
    const table_key *a = first, *b = second;
    if (a->type != b->type) return a->type < b->type ? -1 : 1;
    if (a->text) {
        const int order = memcmp(a->text, b->text, a->length < b->length ? a->length : b->length);
        return order ? order : (a->length > b->length) - (a->length < b->length);
    }
    if (a->number != b->number) return a->number < b->number ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* Integers in order, then floats and booleans by their bits, text by its bytes, and the rest. */
static table_key describe_key(lua_State *L, int index, lua_Integer position)
{
    table_key key = {.position = position, .type = lua_type(L, index)};
    if (key.type == LUA_TSTRING) key.text = lua_tolstring(L, index, &key.length);
    if (key.type == LUA_TBOOLEAN) key.number = lua_toboolean(L, index);
    if (key.type == LUA_TNUMBER)
        memcpy(&key.number, &(double){lua_tonumber(L, index)}, sizeof(double));
    if (lua_isinteger(L, index)) key.type = LUA_TNONE, key.number = lua_tointeger(L, index);
    return key;
}

/* The upvalues are the table, its keys, their order, and how many have been given. */
static int next_in_order(lua_State *L)
{
    const table_key *order = lua_touserdata(L, lua_upvalueindex(3));
    const lua_Integer count = (lua_Integer)lua_rawlen(L, lua_upvalueindex(2));
    for (lua_Integer i = lua_tointeger(L, lua_upvalueindex(4)); i < count; i++) {
        lua_settop(L, 0);
        lua_rawgeti(L, lua_upvalueindex(2), order[i].position);
        lua_pushvalue(L, 1);
        if (lua_rawget(L, lua_upvalueindex(1)) == LUA_TNIL) continue; /* cleared meanwhile */
        lua_pushinteger(L, i + 1);
        lua_replace(L, lua_upvalueindex(4));
        return 2;
    }
    lua_pushnil(L);
    return 1;
}

static bool has_text_key(lua_State *L, int index)
{
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        if (lua_type(L, -2) == LUA_TSTRING) return true;
    return false;
}

static int ordered_pairs(lua_State *L) /* upvalue 1 is Lua's own */
{
    luaL_checkany(L, 1);
    const bool ours =
        lua_istable(L, 1) && !luaL_getmetafield(L, 1, "__pairs") && has_text_key(L, 1);
    lua_settop(L, 1);
    if (!ours) return lua_tocfunction(L, lua_upvalueindex(1))(L);
    lua_Integer count = 0;
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, 1); lua_rawseti(L, 2, ++count)) lua_copy(L, -2, -1);
    table_key *order = lua_newuserdatauv(L, (size_t)count * sizeof *order, 0);
    for (lua_Integer i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, 2, i + 1);
        order[i] = describe_key(L, -1, i + 1);
    }
    qsort(order, (size_t)count, sizeof *order, compare_keys);
    lua_pushvalue(L, 1);
    lua_insert(L, 1);
    lua_pushinteger(L, 0);
    lua_pushcclosure(L, next_in_order, 4);
    lua_insert(L, 1);
    lua_pushnil(L);
    return 3;
}

/* math.randomseed, which without an argument takes the next of the seeds that ranks share. */
static int shared_randomseed(lua_State *L) /* upvalue 1 is Lua's own */
{
    if (lua_isnone(L, 1)) lua_pushinteger(L, (lua_Integer)ts_option_seed(L, 1));
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

static char generator_key; /* the registry's, for the state of math.random */

static void branch_generators(uint64_t *state, const uint64_t *from, uint64_t seed, int branch)
{
    for (int i = 0; i < GENERATOR_WORDS; i++)
        state[i] = XXH3_64bits_withSeed(from, GENERATOR_WORDS * sizeof *from,
                                        (uint64_t)branch * GENERATOR_WORDS + (uint64_t)i);
    ts_set_next_seed(mixed(seed, (uint64_t)branch));
}

int ts_call_with_own_draws(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &generator_key);
    uint64_t *state = lua_touserdata(L, -1), shared[GENERATOR_WORDS], own[GENERATOR_WORDS];
    lua_pop(L, 1);
    if (!state) return lua_call(L, lua_gettop(L) - 1, 1), 1;
    const uint64_t seed = ts_option_seed(L, 1);
    memcpy(shared, state, sizeof shared);
    branch_generators(state, shared, seed, 1 + ts_rank());
    memcpy(own, state, sizeof own);
    const int status = lua_pcall(L, lua_gettop(L) - 1, 1, 0);
    int32_t drew = memcmp(own, state, sizeof own) != 0;
    ts_allreduce(&drew, 1, TS_I32, TS_BY_MAX);
    branch_generators(state, shared, seed, 0);
    if (!drew) memcpy(state, shared, sizeof shared); /* it goes on as on one process */
    return status == LUA_OK ? 1 : lua_error(L);
}

void ts_make_ranks_alike(lua_State *L)
{
    lua_getglobal(L, "pairs");
    lua_pushcclosure(L, ordered_pairs, 1);
    lua_setglobal(L, "pairs");
    lua_getglobal(L, "math");
    uint64_t seed = ts_option_seed(L, lua_gettop(L) + 1);
    ts_broadcast(&seed, sizeof seed, 0);
    ts_set_next_seed(seed);
    lua_getfield(L, -1, "randomseed");
    lua_getupvalue(L, -1, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &generator_key);
    lua_pushcclosure(L, shared_randomseed, 1);
    lua_pushvalue(L, -1);
    lua_call(L, 0, 0);
    lua_setfield(L, -2, "randomseed");
    lua_pop(L, 1);
}

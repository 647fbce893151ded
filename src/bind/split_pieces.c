/* tessera.core.split, on which lua/tessera/split/ works piece by piece. */
#include <string.h>

#include "bind/mpi.h"
#include "bind/split.h"
#include "comm/comm.h"
#include "parallel/generate.h"

int ts_open_split(lua_State *L);

static const ts_split_home *home_of(const ts_split *a)
{
    return &ts_split_form_of(a)->home;
}

static int l_is_split(lua_State *L)
{
    lua_pushboolean(L, ts_test_split(L, 1) != NULL);
    return 1;
}

static int l_facts(lua_State *L) /* (a) -> its pieces on all ranks, is a view, is a plane */
{
    const ts_split *a = ts_check_split(L, 1);
    lua_pushinteger(L, ts_piece_count(home_of(a)));
    lua_pushboolean(L, a->is_view);
    lua_pushboolean(L, ts_split_is_plane(a));
    return 3;
}

static int l_compare(lua_State *L) /* (a, b) -> the same home, the same cuts */
{
    const ts_split *a = ts_check_split(L, 1), *b = ts_check_split(L, 2);
    lua_pushboolean(L, ts_same_home(home_of(a), home_of(b)));
    lua_pushboolean(L, ts_same_cuts(a, b));
    return 2;
}

static int l_meet(lua_State *L) /* (a, operation, operands...) */
{
    const ts_split *a = ts_check_split(L, 1);
    const char *operation = luaL_checkstring(L, 2);
    uint64_t digest = 0;
    for (int i = 3; home_of(a)->ranks > 1 && i <= lua_gettop(L); i++) {
        const ts_array *plain = ts_test_split(L, i) ? NULL : ts_test_pending(L, i);
        digest = plain ? ts_operand_digest(plain, digest) : digest * 31 + ts_digest(L, i);
    }
    ts_error err;
    ts_check_status(L, operation, ts_split_meet(a, operation, digest, &err), &err);
    return 0;
}

static int l_touch(lua_State *L)
{
    ts_split_touch(ts_check_split(L, 1));
    return 0;
}

static ts_split_home check_home(lua_State *L, const char *caller, int options, const ts_split *like)
{
    const bool distributed = ts_get_option(L, options, "distributed") && lua_toboolean(L, -1);
    const bool named = ts_get_option(L, options, "device");
    const bool all = named && strcmp(luaL_checkstring(L, -1), "all") == 0;
    ts_device *device = named && !all ? ts_check_home(L, -1, caller) : ts_default_device();
    ts_split_home home;
    ts_error err;
    ts_check_status(L, caller, ts_choose_home(device, all, distributed, &home, &err), &err);
    if (named || !like) return home;
    const int ranks = home.ranks;
    home = *home_of(like);
    home.ranks = ranks;
    return home;
}

static ts_status make(const ts_split_form *form, const ts_split *like, ts_split *out, ts_error *err)
{
    ts_split_release(out);
    const ts_status status = ts_split_new(form, like, out, err);
    return form->home.ranks > 1 ? ts_agree(status, err) : status;
}

/* Every rank must make the same array. */
static void push_new(lua_State *L, const char *caller, const ts_split_form *form,
                     const ts_split *like)
{
    uint64_t digest = (uint64_t)form->dtype * TS_MOST_DEVICES + (uint64_t)form->home.local;
    for (int axis = 0; axis < form->rank; axis++)
        digest = (digest * 1000003 + (uint64_t)form->shape[axis]) * 1000003 +
                 (uint64_t)form->halo[axis] * 2 + form->periodic[axis];
    ts_error err;
    if (form->home.ranks > 1) ts_check_status(L, caller, ts_meet(caller, digest, &err), &err);
    ts_split *out = ts_push_split(L);
    TS_RETRY(L, caller, make(form, like, out, &err), &err);
}

/* (caller, shape, { dtype, halo, periodic, distributed, device, like }), with lists for each axis
 */
static int l_new(lua_State *L)
{
    const char *caller = luaL_checkstring(L, 1);
    ts_split_form form = {0};
    form.rank = ts_check_shape(L, 2, caller, form.shape);
    luaL_checktype(L, 3, LUA_TTABLE);
    lua_getfield(L, 3, "dtype");
    form.dtype = (ts_dtype)ts_check_choice(L, -1, caller, "dtype", ts_dtype_names);
    lua_getfield(L, 3, "halo"), lua_getfield(L, 3, "periodic");
    for (int axis = 0; axis < form.rank; axis++, lua_pop(L, 2)) {
        lua_geti(L, -2, axis + 1), lua_geti(L, -2, axis + 1);
        form.halo[axis] = ts_check_integer(L, -2, caller, "a halo's width");
        form.periodic[axis] = lua_toboolean(L, -1);
    }
    const ts_split *like = ts_get_option(L, 3, "like") ? ts_test_split(L, -1) : NULL;
    form.home = check_home(L, caller, 3, like);
    const bool follows = like && !ts_split_is_plane(like) &&
                         ts_piece_count(home_of(like)) == ts_piece_count(&form.home) &&
                         like->whole.shape[like->whole.rank - 1] == form.shape[form.rank - 1];
    push_new(L, caller, &form, follows ? like : NULL);
    return 1;
}

static int l_pieces(lua_State *L) /* (a) -> this rank's pieces, and the first plane of each */
{
    const ts_split *a = ts_check_split(L, 1);
    lua_newtable(L), lua_newtable(L);
    for (int i = 0; i < home_of(a)->local; i++) {
        ts_array *piece = ts_push_array(L);
        ts_error err;
        TS_MAKE(L, "a split array", piece, ts_split_piece(a, i, piece, &err), &err);
        lua_rawseti(L, -3, i + 1);
        lua_pushinteger(L, ts_split_planes(a, ts_first_piece(home_of(a)) + i).begin + 1);
        lua_rawseti(L, -2, i + 1);
    }
    return 2;
}

/* (like, pieces): new arrays that have like's planes, as one. It has like's halos if it has its
 * shape. */
static int l_adopt(lua_State *L)
{
    const ts_split *like = ts_check_split(L, 1);
    ts_split_form form = ts_split_form_like(like);
    ts_array pieces[TS_MOST_DEVICES] = {0};
    luaL_checktype(L, 2, LUA_TTABLE);
    luaL_checkstack(L, TS_MOST_DEVICES, NULL);
    for (int i = 0; i < form.home.local; i++) {
        lua_rawgeti(L, 2, i + 1);
        const ts_array *a = ts_check_pending(L, -1);
        const ts_planes planes = ts_split_planes(like, ts_first_piece(&form.home) + i);
        const size_t inner = a->rank ? (size_t)(a->rank - 1) * sizeof *a->shape : 0;
        pieces[i] = *a;
        luaL_argcheck(L,
                      a->rank && a->shape[a->rank - 1] == planes.end - planes.begin &&
                          ts_array_is_contiguous(a) && a->dtype == pieces->dtype &&
                          a->rank == pieces->rank && memcmp(a->shape, pieces->shape, inner) == 0,
                      2, "pieces that do not fit together");
    }
    const int last = pieces->rank - 1;
    const int64_t planes = form.shape[form.rank - 1];
    if (pieces->rank != form.rank ||
        memcmp(pieces->shape, form.shape, (size_t)last * sizeof *form.shape) != 0)
        form = (ts_split_form){.rank = pieces->rank, .home = form.home};
    memcpy(form.shape, pieces->shape, sizeof form.shape);
    form.shape[last] = planes;
    form.dtype = pieces->dtype;
    ts_error err;
    ts_check_status(L, "a split array", ts_split_adopt(&form, like, pieces, ts_push_split(L), &err),
                    &err);
    return 1;
}

static int l_recut(lua_State *L) /* (a, like) -> a's values with like's cuts, and no halos */
{
    const ts_split *a = ts_check_split(L, 1), *like = ts_check_split(L, 2);
    ts_split_form form = ts_split_form_like(a);
    luaL_argcheck(L,
                  !ts_split_is_plane(a) && !ts_split_is_plane(like) &&
                      ts_same_home(&form.home, home_of(like)) &&
                      like->whole.shape[like->whole.rank - 1] == form.shape[form.rank - 1],
                  2, "other planes");
    memset(form.halo, 0, sizeof form.halo);
    push_new(L, "a split array", &form, like);
    ts_error err;
    TS_RETRY(L, "a split array", ts_split_recut(ts_check_split(L, -1), a, &err), &err);
    return 1;
}

static int l_copy_edges(lua_State *L) /* (to, from), where they are laid out alike */
{
    const ts_split *to = ts_check_split(L, 1), *from = ts_check_split(L, 2);
    const ts_split_form *x = ts_split_form_of(to), *y = ts_split_form_of(from);
    ts_error err;
    if (!to->is_view && ts_array_same_shape(&to->whole, &from->whole) &&
        x->home.ranks == y->home.ranks && ts_same_cuts(to, from) &&
        memcmp(x->halo, y->halo, sizeof x->halo) == 0 &&
        memcmp(x->periodic, y->periodic, sizeof x->periodic) == 0)
        TS_RETRY(L, "copy", ts_split_copy_edges(to, from, &err), &err);
    return 0;
}

static int l_gather_once(lua_State *L) /* (a) -> a whole copy on rank 0, and nothing on the rest */
{
    const ts_split *a = ts_check_split(L, 1);
    ts_array *whole = ts_push_array(L);
    ts_error err;
    TS_MAKE(L, "gather", whole, ts_split_gather(a, false, whole, &err), &err);
    return whole->storage != NULL;
}

typedef struct share {
    ts_scalar value;
    bool present;
} share;

/* (a, values): from a number, or nil, for each local piece, the list of those of all pieces. */
static int l_collect(lua_State *L)
{
    const ts_split_home *home = home_of(ts_check_split(L, 1));
    const int count = ts_piece_count(home);
    luaL_checktype(L, 2, LUA_TTABLE);
    share mine[TS_MOST_DEVICES] = {0}, *all = mine;
    for (int i = 0; i < home->local; i++, lua_pop(L, 1)) {
        const bool is_boolean = lua_rawgeti(L, 2, i + 1) == LUA_TBOOLEAN;
        mine[i].present = ts_to_scalar(L, -1, &mine[i].value);
        if (is_boolean) mine[i].value.dtype = TS_BOOL;
    }
    if (home->ranks > 1) {
        all = lua_newuserdatauv(L, (size_t)count * sizeof *all, 0);
        ts_allgather(mine, home->local * (int64_t)sizeof *mine, all);
    }
    lua_newtable(L);
    for (int p = 0, kept = 0; p < count; p++) {
        if (!all[p].present) continue;
        if (all[p].value.dtype == TS_BOOL)
            lua_pushboolean(L, all[p].value.as.i64 != 0);
        else
            ts_push_element(L, &all[p].value.as, all[p].value.dtype);
        lua_rawseti(L, -2, ++kept);
    }
    return 1;
}

static int l_seed(lua_State *L) /* (options) */
{
    lua_pushinteger(L, (lua_Integer)ts_option_seed(L, 1));
    return 1;
}

static int l_randomize(lua_State *L) /* ("rand" or "randn", piece, seed, elements before it) */
{
    const char *caller = luaL_checkstring(L, 1);
    const ts_array *piece = ts_check_array(L, 2);
    const uint64_t seed = (uint64_t)luaL_checkinteger(L, 3);
    const int64_t first = luaL_checkinteger(L, 4);
    ts_error err;
    TS_RETRY(
        L, caller,
        (strcmp(caller, "rand") == 0 ? ts_fill_uniform : ts_fill_normal)(piece, seed, first, &err),
        &err);
    return 0;
}

static int l_space_evenly(lua_State *L) /* (piece, first, last, count, elements before it) */
{
    const ts_array *piece = ts_check_array(L, 1);
    ts_check_host(L, piece, TS_READ);
    ts_error err;
    const ts_status status =
        ts_fill_linear_part(piece, luaL_checknumber(L, 2), luaL_checknumber(L, 3),
                            luaL_checkinteger(L, 4), luaL_checkinteger(L, 5), &err);
    ts_check_status(L, "linspace", status, &err);
    return 0;
}

static int l_exchange_count(lua_State *L)
{
    lua_pushinteger(L, ts_exchange_count());
    return 1;
}

int ts_open_split(lua_State *L)
{
    static const luaL_Reg functions[] = {{"is_split", l_is_split},
                                         {"facts", l_facts},
                                         {"compare", l_compare},
                                         {"meet", l_meet},
                                         {"touch", l_touch},
                                         {"new", l_new},
                                         {"pieces", l_pieces},
                                         {"adopt", l_adopt},
                                         {"recut", l_recut},
                                         {"copy_edges", l_copy_edges},
                                         {"gather_once", l_gather_once},
                                         {"collect", l_collect},
                                         {"seed", l_seed},
                                         {"randomize", l_randomize},
                                         {"space_evenly", l_space_evenly},
                                         {"exchange_count", l_exchange_count},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

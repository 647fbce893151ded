/* What comes out of a simulation, behind the files of lua/tessera/amr that write and draw. Levels,
 * axes and quantities count from 1, and cells and bytes from 0. */
#include "amr/cell_list.h"
#include "amr/checkpoint.h"
#include "amr/measure.h"
#include "amr/outline.h"
#include "amr/survey.h"
#include "base/progress.h"
#include "bind/amr.h"
#include "bind/columns.h"
#include "comm/comm.h"

int ts_open_amr_output(lua_State *L);

static const char JOINT_FILE[] = "tessera.joint_file", CHECKPOINT[] = "tessera.saved_mesh";

static int check_position(lua_State *L, int arg, int count)
{
    const lua_Integer position = luaL_checkinteger(L, arg);
    luaL_argcheck(L, position >= 1 && position <= count, arg, "out of range");
    return (int)position - 1;
}

/* From two lists, at arg and after it. */
static ts_cell_box check_box(lua_State *L, int arg, const ts_mesh *mesh, int level)
{
    ts_cell_box box = {{0}, {1, 1, 1}};
    for (int axis = 0; axis < 3 && axis < mesh->setup.dimension; axis++) {
        lua_geti(L, arg, axis + 1), lua_geti(L, arg + 1, axis + 1);
        box.low[axis] = luaL_checkinteger(L, -2), box.high[axis] = luaL_checkinteger(L, -1);
        lua_pop(L, 2);
        luaL_argcheck(L,
                      0 <= box.low[axis] && box.low[axis] < box.high[axis] &&
                          box.high[axis] <= mesh->setup.cells[axis] << level,
                      arg, "not within the level");
    }
    return box;
}

/* flatten(simulation, state, quantity or false for the level, level, low, high, caller) -> array */
static int l_flatten(lua_State *L)
{
    const char *caller = luaL_checkstring(L, 7);
    const ts_mesh *mesh = ts_check_simulation(L, caller)->mesh;
    const int level = check_position(L, 4, mesh->setup.levels);
    const ts_cell_box box = check_box(L, 5, mesh, level);
    int64_t shape[3];
    for (int axis = 0; axis < 3; axis++) shape[axis] = box.high[axis] - box.low[axis];
    double *out = ts_push_new_array(L, TS_F64, mesh->setup.dimension, shape);
    const int result = lua_gettop(L);
    const ts_simulation *sim = ts_enter_simulation(L, caller);
    const int quantity = lua_toboolean(L, 3) ? ts_check_quantity(L, sim) : TS_LEVEL_OF_CELL;
    ts_error err;
    ts_check_status(L, caller, ts_mesh_flatten(sim->mesh, quantity, level, box, out, &err), &err);
    lua_settop(L, result);
    return 1;
}

/* outline(simulation, level, across, up, low, high, border_only) -> x, y */
static int l_outline(lua_State *L)
{
    const ts_mesh *mesh = ts_check_simulation(L, "plot")->mesh;
    ts_outline o = {check_position(L, 2, mesh->depth), check_position(L, 3, mesh->setup.dimension),
                    check_position(L, 4, mesh->setup.dimension),
                    .border_only = lua_toboolean(L, 7)};
    o.box = check_box(L, 5, mesh, o.level);
    const int64_t count = ts_mesh_outline(mesh, &o, NULL, NULL);
    double *x = ts_push_new_array(L, TS_F64, 1, &count);
    double *y = ts_push_new_array(L, TS_F64, 1, &count);
    /* A finalizer that ran meanwhile could have used the simulation. */
    if (ts_mesh_outline(ts_check_simulation(L, "plot")->mesh, &o, NULL, NULL) != count)
        ts_raise(L, "plot: the mesh changed while it was drawn");
    ts_mesh_outline(mesh, &o, x, y);
    return 2;
}

static int l_tally(lua_State *L) /* tally(simulation, finest level) -> cells, corners */
{
    const ts_mesh *mesh = ts_check_simulation(L, "write")->mesh;
    const ts_tally tally = ts_mesh_tally(mesh, check_position(L, 2, mesh->setup.levels));
    lua_pushinteger(L, tally.cells), lua_pushinteger(L, tally.corners);
    return 2;
}

/* An owner that keeps the path at index 1 alive. */
static void *push_file(lua_State *L, const char *type, size_t size, lua_CFunction release)
{
    void *file = ts_push_owner(L, type, size, release);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    return file;
}

static int discard_file(lua_State *L)
{
    ts_joint_discard(luaL_checkudata(L, 1, JOINT_FILE));
    return 0;
}

static int l_create(lua_State *L) /* (path, size, caller) -> file, discarded unless finished */
{
    const char *caller = luaL_checkstring(L, 3);
    const char *path = ts_check_c_string(L, 1, caller, "the path");
    const int64_t size = luaL_checkinteger(L, 2);
    ts_joint_output *file = push_file(L, JOINT_FILE, sizeof *file, discard_file);
    ts_error err;
    ts_check_status(L, caller, ts_joint_begin(file, path, size, &err), &err);
    return 1;
}

static ts_joint_output *check_file(lua_State *L, int arg)
{
    ts_joint_output *file = luaL_checkudata(L, arg, JOINT_FILE);
    luaL_argcheck(L, file->open, arg, "the file is closed");
    return file;
}

static int
l_finish(lua_State *L) /* finish(file, { [offset] = bytes }), which rank 0 writes first */
{
    ts_joint_output *file = check_file(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    ts_error err;
    ts_status status = TS_OK;
    for (lua_pushnil(L); !status && !ts_rank() && lua_next(L, 2); lua_pop(L, 1)) {
        size_t size;
        const char *bytes = luaL_checklstring(L, -1, &size);
        status = ts_joint_put(file, luaL_checkinteger(L, -2), bytes, (int64_t)size, &err);
    }
    ts_check_status(L, "write", ts_joint_end(file, status, &err), &err);
    return 0;
}

/* put_cells(simulation, state, quantity, finest level, array, width, file, offset) */
static int l_put_cells(lua_State *L)
{
    static const char *const arrays[] = {"corners", "connectivity", "offsets", "types",
                                         "levels",  "values",       NULL};
    ts_cell_list list = {(ts_cell_array)luaL_checkoption(L, 5, NULL, arrays),
                         .width = luaL_checkinteger(L, 6), .file = check_file(L, 7),
                         .offset = luaL_checkinteger(L, 8)};
    const bool is_byte = list.array == TS_CELL_TYPES || list.array == TS_CELL_LEVELS;
    luaL_argcheck(L,
                  is_byte ? list.width == 1
                          : list.width == 8 || (list.width == 4 && list.array != TS_CORNERS),
                  6, "not a width of that array");
    const ts_simulation *sim = ts_enter_simulation(L, "write");
    list.quantity = ts_check_quantity(L, sim);
    list.finest = check_position(L, 4, sim->mesh->setup.levels);
    ts_error err;
    ts_check_status(L, "write", ts_write_cell_list(sim->mesh, &list, &err), &err);
    return 0;
}

static int l_save(lua_State *L) /* save(simulation, state, path, description) */
{
    const char *path = ts_check_c_string(L, 3, "save", "the path");
    size_t size;
    const char *description = luaL_checklstring(L, 4, &size);
    const ts_mesh *mesh = ts_enter_simulation(L, "save")->mesh;
    ts_error err;
    ts_check_status(L, "save", ts_mesh_save(mesh, path, description, (int64_t)size, &err), &err);
    return 0;
}

static int close_checkpoint(lua_State *L)
{
    ts_saved_mesh_close(luaL_checkudata(L, 1, CHECKPOINT));
    return 0;
}

static int l_open(lua_State *L) /* open(path) -> checkpoint, description */
{
    const char *path = ts_check_c_string(L, 1, "load", "the path");
    ts_saved_mesh *c = push_file(L, CHECKPOINT, sizeof *c, close_checkpoint);
    ts_error err;
    ts_check_status(L, "load", ts_saved_mesh_open(path, c, &err), &err);
    lua_pushlstring(L, c->description, (size_t)c->head.description_size);
    return 2;
}

static int l_load(lua_State *L) /* load(simulation, state, checkpoint) */
{
    const ts_saved_mesh *c = luaL_checkudata(L, 3, CHECKPOINT);
    ts_mesh *mesh = ts_enter_simulation(L, "load")->mesh;
    luaL_argcheck(L, c->keys && !mesh->depth, 3, "closed, or the mesh has patches");
    ts_error err;
    ts_check_status(L, "load", ts_mesh_load(mesh, c, &err), &err);
    return 0;
}

/* with_progress(total, advance) calls advance() until that returns nothing in place of a count. */
static int l_with_progress(lua_State *L)
{
    const double total = luaL_checknumber(L, 1);
    lua_settop(L, 2);
    ts_progress progress;
    ts_progress_begin(&progress, "simulation", total);
    int failed;
    for (;; lua_pop(L, 1)) {
        lua_pushvalue(L, 2);
        if ((failed = lua_pcall(L, 0, 1, 0)) || lua_isnil(L, -1)) break;
        ts_progress_reach(&progress, lua_tonumber(L, -1));
    }
    ts_progress_end(&progress);
    return failed ? lua_error(L) : 0;
}

int ts_open_amr_output(lua_State *L)
{
    static const luaL_Reg functions[] = {{"flatten", l_flatten},
                                         {"outline", l_outline},
                                         {"tally", l_tally},
                                         {"create", l_create},
                                         {"finish", l_finish},
                                         {"put_cells", l_put_cells},
                                         {"save", l_save},
                                         {"open", l_open},
                                         {"load", l_load},
                                         {"with_progress", l_with_progress},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

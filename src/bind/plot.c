/* The loops over data behind tessera.plot. A scale is a table {from, to, log}, and a raster is the
 * four arguments x scale, y scale, width, height. */
#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "bind/bind.h"
#include "plot/bins.h"
#include "plot/marks.h"

int ts_open_plot(lua_State *L);

enum { MAX_SIDE = 1 << 15 };

static double *check_values(lua_State *L, int arg, int64_t *count)
{
    const ts_array *a = ts_check_contiguous(L, arg, TS_F64);
    *count = ts_array_count(a);
    return ts_array_acquire(a, TS_READ);
}

static double *check_exactly(lua_State *L, int arg, int64_t wanted)
{
    int64_t count;
    double *values = check_values(L, arg, &count);
    luaL_argcheck(L, count == wanted, arg, "wrong number of values");
    return values;
}

static ts_edges check_edges(lua_State *L, int arg)
{
    int64_t count;
    const double *at = check_values(L, arg, &count);
    luaL_argcheck(L, count >= 2 && count <= INT32_MAX, arg, "wrong number of edges");
    return (ts_edges){at, count - 1};
}

static ts_scale check_scale(lua_State *L, int arg)
{
    luaL_checktype(L, arg, LUA_TTABLE);
    for (int i = 1; i <= 3; i++) lua_rawgeti(L, arg, i);
    const ts_scale scale = {lua_tonumber(L, -3), lua_tonumber(L, -2), lua_toboolean(L, -1)};
    lua_pop(L, 3);
    return scale;
}

static int64_t check_side(lua_State *L, int arg)
{
    const int64_t side = luaL_checkinteger(L, arg);
    luaL_argcheck(L, side >= 1 && side <= MAX_SIDE, arg, "out of range");
    return side;
}

static ts_view check_raster(lua_State *L)
{
    return (ts_view){check_scale(L, 1), check_scale(L, 2), check_side(L, 3), check_side(L, 4)};
}

static ts_series check_series(lua_State *L, int arg)
{
    ts_series series = {.joined = lua_toboolean(L, arg + 2)};
    series.x = check_values(L, arg, &series.count);
    series.y = check_exactly(L, arg + 1, series.count);
    return series;
}

static int l_extent(lua_State *L) /* extent(values, log) -> low, high, unplaced */
{
    int64_t count;
    const double *values = check_values(L, 1, &count);
    const ts_extent extent = ts_extent_of(values, count, lua_toboolean(L, 2));
    lua_pushnumber(L, extent.low);
    lua_pushnumber(L, extent.high);
    lua_pushinteger(L, extent.unplaced);
    return 3;
}

static int l_count(lua_State *L) /* count(values, edges) -> counts */
{
    int64_t count;
    const double *values = check_values(L, 1, &count);
    const ts_edges edges = check_edges(L, 2);
    ts_count_by_cell(values, count, edges, ts_push_new_array(L, TS_F64, 1, &edges.cells));
    return 1;
}

static int l_gather(lua_State *L) /* gather(x edges, y edges, values, x, y, spread) -> matrix */
{
    ts_field field = {check_edges(L, 1), check_edges(L, 2), NULL};
    const ts_series points = check_series(L, 4);
    const double *values = check_exactly(L, 3, points.count);
    const bool spread = lua_toboolean(L, 6);
    field.values = ts_push_new_array(L, TS_F64, 2, (int64_t[]){field.x.cells, field.y.cells});
    ts_error err;
    ts_status status = ts_field_gather(&field, points.x, points.y, values, points.count, &err);
    if (!status && spread) status = ts_field_spread(&field, &err);
    ts_check_status(L, "plot", status, &err);
    return 1;
}

static int l_shade(lua_State *L) /* shade(raster, x edges, y edges, matrix, scale) -> string */
{
    const ts_view view = check_raster(L);
    ts_field field = {check_edges(L, 5), check_edges(L, 6), NULL};
    field.values = check_exactly(L, 7, field.x.cells * field.y.cells);
    const ts_scale colours = check_scale(L, 8);
    const int64_t pixels = view.width * view.height;
    uint8_t *levels = ts_push_new_array(L, TS_U8, 1, &pixels);
    ts_error err;
    ts_check_status(L, "plot", ts_field_shade(&field, &view, &colours, levels, &err), &err);
    lua_pushlstring(L, (const char *)levels, (size_t)pixels);
    return 1;
}

static int l_stencil(lua_State *L) /* stencil(raster, x, y, joined, radius, opacity) -> string */
{
    const ts_view view = check_raster(L);
    const ts_series series = check_series(L, 5);
    const double radius = luaL_checknumber(L, 8), opacity = luaL_checknumber(L, 9);
    const int64_t pixels = view.width * view.height;
    uint8_t *cover = ts_push_new_array(L, TS_U8, 1, &pixels);
    ts_error err;
    const ts_status status = ts_series_stencil(&series, &view, radius, opacity, cover, &err);
    ts_check_status(L, "plot", status, &err);
    lua_pushlstring(L, (const char *)cover, (size_t)pixels);
    return 1;
}

static int l_trace(lua_State *L) /* trace(raster, x, y, joined, capacity) -> 2 x n array, or nil */
{
    const ts_view view = check_raster(L);
    const ts_series series = check_series(L, 5);
    const int64_t capacity = check_side(L, 8);
    ts_point *points = ts_push_new_array(L, TS_F64, 2, (int64_t[]){2, capacity});
    const int64_t count = ts_series_trace(&series, &view, points, capacity);
    if (count < 0) return 0;
    ts_array_slice(ts_check_array(L, -1), 1, 0, count, 1);
    return 1;
}

static int l_columns(lua_State *L) /* columns(code point) -> the cells that it takes: 0, 1 or 2 */
{
    static locale_t unicode; /* wcwidth knows only the characters of the thread's locale */
    const wchar_t code = (wchar_t)luaL_checkinteger(L, 1);
    if (!unicode) unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    const locale_t before = uselocale(unicode);
    const int columns = wcwidth(code);
    uselocale(before);
    lua_pushinteger(L, columns < 0 ? 1 : columns);
    return 1;
}

static int l_terminal(lua_State *L) /* terminal() -> stdout's columns and rows, if it is one */
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size)) return 0;
    lua_pushinteger(L, size.ws_col);
    lua_pushinteger(L, size.ws_row);
    return 2;
}

int ts_open_plot(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"extent", l_extent},   {"count", l_count},       {"gather", l_gather},
        {"shade", l_shade},     {"stencil", l_stencil},   {"trace", l_trace},
        {"columns", l_columns}, {"terminal", l_terminal}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

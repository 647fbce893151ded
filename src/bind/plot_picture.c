/* Drawing to a file, for tessera.plot. Points come as an array of x, y pairs. */
#include "bind/columns.h"
#include "plot/picture.h"

int ts_open_plot_picture(lua_State *L);

static const char picture_type[] = "tessera.picture";

static int l_close(lua_State *L)
{
    ts_picture_close(luaL_checkudata(L, 1, picture_type));
    return 0;
}

static ts_picture *check_picture(lua_State *L)
{
    ts_picture *p = luaL_checkudata(L, 1, picture_type);
    luaL_argcheck(L, p->context, 1, "the picture is closed");
    return p;
}

static ts_point check_point(lua_State *L, int arg)
{
    return (ts_point){luaL_checknumber(L, arg), luaL_checknumber(L, arg + 1)};
}

static ts_font check_font(lua_State *L, int arg)
{
    return (ts_font){luaL_checknumber(L, arg), lua_toboolean(L, arg + 1)};
}

static int l_open(lua_State *L) /* open(format, width, height, scale) */
{
    const int format = luaL_checkoption(L, 1, NULL, (const char *const[]){"png", "svg", "pdf", 0});
    const int width = (int)luaL_checkinteger(L, 2), height = (int)luaL_checkinteger(L, 3);
    const double scale = luaL_checknumber(L, 4);
    ts_picture *p = ts_push_owner(L, picture_type, sizeof *p, l_close);
    ts_error err;
    ts_check_status(L, "plot", ts_picture_open(p, format, width, height, scale, &err), &err);
    return 1;
}

static int draw_points(lua_State *L, __typeof__(ts_picture_path) *draw)
{
    const ts_array *points = ts_check_contiguous(L, 2, TS_F64);
    draw(check_picture(L), ts_array_acquire(points, TS_READ), ts_array_count(points) / 2,
         (uint32_t)luaL_checkinteger(L, 3), luaL_checknumber(L, 4));
    return 0;
}

static int l_path(lua_State *L) /* path(picture, points, colour, width) */
{
    return draw_points(L, ts_picture_path);
}

static int l_discs(lua_State *L) /* discs(picture, points, colour, radius) */
{
    return draw_points(L, ts_picture_discs);
}

/* image(picture, levels, columns, colours by level, left, top, width, height) */
static int l_image(lua_State *L)
{
    size_t length;
    const char *levels = luaL_checklstring(L, 2, &length);
    const lua_Integer columns = luaL_checkinteger(L, 3);
    luaL_argcheck(L, columns >= 1 && (size_t)columns <= length && length <= INT32_MAX, 3, "no fit");
    luaL_checktype(L, 4, LUA_TTABLE);
    uint32_t colours[256];
    for (int level = 0; level < 256; level++) {
        lua_rawgeti(L, 4, level);
        colours[level] = (uint32_t)lua_tointeger(L, -1);
        lua_pop(L, 1);
    }
    const ts_image image = {(const uint8_t *)levels, colours, (int)columns,
                            (int)(length / (size_t)columns)};
    ts_error err;
    const ts_status status =
        ts_picture_image(check_picture(L), &image, check_point(L, 5), check_point(L, 7), &err);
    ts_check_status(L, "plot", status, &err);
    return 0;
}

static int l_measure(lua_State *L) /* measure(picture, text, size, bold) */
{
    const char *text = luaL_checkstring(L, 2);
    lua_pushnumber(L, ts_picture_measure(check_picture(L), text, check_font(L, 3)));
    return 1;
}

static int l_text(lua_State *L) /* text(picture, text, size, bold, x, y, upright, colour) */
{
    const char *text = luaL_checkstring(L, 2);
    ts_picture_text(check_picture(L), text, check_font(L, 3), check_point(L, 5),
                    lua_toboolean(L, 7), (uint32_t)luaL_checkinteger(L, 8));
    return 0;
}

static int l_save(lua_State *L) /* save(picture, path), which closes it */
{
    const char *path = ts_check_c_string(L, 2, "plot", "the file's name");
    ts_picture *p = check_picture(L);
    ts_error err;
    const ts_status status = ts_picture_save(p, path, &err);
    ts_picture_close(p);
    ts_check_status(L, "plot", status, &err);
    return 0;
}

int ts_open_plot_picture(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"open", l_open},       {"path", l_path}, {"discs", l_discs}, {"image", l_image},
        {"measure", l_measure}, {"text", l_text}, {"save", l_save},   {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

/* What a sweep needs of the file system, and its CSV one cell or record at a time. */
#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#include "bind/columns.h"
#include "cli/sweep.h"
#include "io/csv_cell.h"
#include "io/csv_rows.h"
#include "io/decimal.h"
#include "io/output.h"

static int l_stat(lua_State *L) /* (path) -> "file" or "other", size; nothing if it is absent */
{
    struct stat facts;
    if (stat(luaL_checkstring(L, 1), &facts)) return 0;
    lua_pushstring(L, S_ISREG(facts.st_mode) ? "file" : "other");
    lua_pushinteger(L, facts.st_size);
    return 2;
}

static int l_follow_link(lua_State *L) /* (path) -> the file it names */
{
    const char *path = luaL_checkstring(L, 1);
    char target[PATH_MAX];
    struct stat facts;
    const bool is_link = !lstat(path, &facts) && S_ISLNK(facts.st_mode);
    lua_pushstring(L, is_link && realpath(path, target) ? target : path);
    return 1;
}

static int l_make_folder(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    return luaL_fileresult(L, !mkdir(path, 0777) || errno == EEXIST, path);
}

static int l_truncate(lua_State *L) /* (path, size) */
{
    const char *path = luaL_checkstring(L, 1);
    return luaL_fileresult(L, !truncate(path, luaL_checkinteger(L, 2)), path);
}

static int l_lock(lua_State *L) /* (file) -> true until it is closed, or false if another has it */
{
    const luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    const bool locked = !flock(fileno(stream->f), LOCK_EX | LOCK_NB);
    if (!locked && errno != EWOULDBLOCK) return luaL_fileresult(L, false, NULL);
    lua_pushboolean(L, locked);
    return 1;
}

static int l_put(lua_State *L)
{
    const ts_output *output = lua_touserdata(L, lua_upvalueindex(1));
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    if (fwrite(text, 1, length, output->stream) < length)
        ts_raise(L, "cannot write '%s': %s", output->path, strerror(errno));
    return 0;
}

static int l_replace(lua_State *L) /* (path, function(put)): writes the file whole or not at all */
{
    ts_output output;
    ts_error err;
    if (ts_output_begin(&output, luaL_checkstring(L, 1), false, &err))
        ts_raise(L, "%s", err.message);
    lua_pushlightuserdata(L, &output);
    lua_pushcclosure(L, l_put, 1);
    const bool failed = lua_pcall(L, 1, 0, 0) != LUA_OK;
    if (!ts_output_end(&output, failed ? TS_IO : TS_OK, &err)) return 0;
    if (failed) return lua_error(L);
    ts_raise(L, "%s", err.message);
}

static ts_text check_text(lua_State *L, int arg)
{
    ts_text text;
    text.text = luaL_checklstring(L, arg, &text.length);
    return text;
}

static int l_hash(lua_State *L)
{
    const ts_text text = check_text(L, 1);
    lua_pushinteger(L, (lua_Integer)XXH3_64bits(text.text, text.length));
    return 1;
}

static int l_number_cell(lua_State *L)
{
    char cell[TS_DECIMAL_ROOM];
    const char *end = lua_isinteger(L, 1) ? ts_format_integer(lua_tointeger(L, 1), cell)
                                          : ts_format_decimal(luaL_checknumber(L, 1), cell);
    lua_pushlstring(L, cell, (size_t)(end - cell));
    return 1;
}

/* The cell that ts.write_csv gives this text when it is alone in its column. It reads as text
 * beside any others of the kind, which matters because the column's later rows are unknown. */
static int l_text_cell(lua_State *L) /* (text) -> cell, whether it would be text without quotes */
{
    ts_text text = check_text(L, 1);
    double value;
    const ts_cell_kind kind = ts_cell_classify(text, &value);
    ts_cell_tally tally = {0};
    ts_cell_count(&tally, kind, text, true);
    if (ts_cell_needs_guard(text, !ts_cells_are_text(&tally, true))) {
        lua_pushliteral(L, "'");
        lua_pushvalue(L, 1);
        lua_concat(L, 2);
        text = check_text(L, -1);
    }
    luaL_Buffer cell;
    const size_t room = 2 * text.length + 2;
    char *bytes = luaL_buffinitsize(L, &cell, room);
    luaL_pushresultsize(&cell, csv_write(bytes, room, text.text, text.length));
    lua_pushboolean(L, kind == TS_CELL_TEXT);
    return 2;
}

static const char scanner_type[] = "tessera.sweep_scanner";

static int release_scanner(lua_State *L)
{
    ts_csv_scanner *scanner = luaL_checkudata(L, 1, scanner_type);
    ts_csv_scanner_free(scanner);
    *scanner = (ts_csv_scanner){0};
    return 0;
}

/* (record) -> its texts and which of them had quotes, or nothing if it is malformed. The record
 * ends with a line feed. */
static int l_split(lua_State *L)
{
    const ts_text record = check_text(L, 1);
    if (ts_text_has(record, '\0')) return 0;
    char *shadow = lua_newuserdatauv(L, record.length, 0);
    ts_csv_scanner *scanner = ts_push_owner(L, scanner_type, sizeof *scanner, release_scanner);
    lua_toclose(L, -1);
    ts_csv_scanner_init(scanner, "", record, shadow);
    scanner->separator = ',';
    ts_error err;
    if (ts_csv_next(scanner, &err)) return 0;
    lua_createtable(L, (int)scanner->count, 0);
    lua_createtable(L, (int)scanner->count, 0);
    for (int64_t j = 0; j < scanner->count; j++) {
        const ts_text text = ts_csv_text_of(scanner->fields[j]);
        lua_pushlstring(L, text.text, text.length);
        lua_rawseti(L, -3, j + 1);
        lua_pushboolean(L, scanner->fields[j].quoted);
        lua_rawseti(L, -2, j + 1);
    }
    return 2;
}

void ts_add_sweep_file_functions(lua_State *L)
{
    static const luaL_Reg functions[] = {{"stat", l_stat},
                                         {"follow_link", l_follow_link},
                                         {"make_folder", l_make_folder},
                                         {"truncate", l_truncate},
                                         {"lock", l_lock},
                                         {"replace", l_replace},
                                         {"hash", l_hash},
                                         {"number_cell", l_number_cell},
                                         {"text_cell", l_text_cell},
                                         {"split", l_split},
                                         {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}

/* tessera.core.csv, behind lua/tessera/csv.lua, which checks the options. */
#include "io/csv.h"

#include "bind/columns.h"

int ts_open_csv(lua_State *L);

static const char table_type[] = "tessera.csv_table";

static int release_table(lua_State *L)
{
    ts_csv_table_free(luaL_checkudata(L, 1, table_type));
    return 0;
}

/* These leave the option on the stack. */
static char character_option(lua_State *L, const char *name)
{
    return (char)(ts_get_option(L, 2, name) ? *luaL_checkstring(L, -1) : 0);
}

static ts_text_list list_option(lua_State *L, const char *name)
{
    ts_text_list list = {0};
    if (ts_get_option(L, 2, name)) list.items = ts_push_texts_of(L, -1, "read_csv", &list.count);
    return list;
}

static ts_csv_options read_options(lua_State *L)
{
    luaL_checkstack(L, 40, NULL);
    ts_csv_options o = {.separator = character_option(L, "separator")};
    o.decimal = character_option(L, "decimal");
    if (ts_get_option(L, 2, "header"))
        o.header = lua_toboolean(L, -1) ? TS_HEADER_PRESENT : TS_HEADER_ABSENT;
    o.has_units = ts_get_option(L, 2, "units") && lua_toboolean(L, -1);
    o.has_skip = ts_get_option(L, 2, "skip");
    if (o.has_skip) o.skip = luaL_checkinteger(L, -1);
    if (ts_get_option(L, 2, "rows")) o.max_rows = luaL_checkinteger(L, -1);
    o.names = list_option(L, "names");
    o.columns = list_option(L, "columns");
    o.text_columns = list_option(L, "text");
    o.number_columns = list_option(L, "number");
    o.missing = list_option(L, "missing");
    return o;
}

static void push_moved(lua_State *L, ts_array *a)
{
    *ts_push_array(L) = *a;
    *a = (ts_array){0};
}

static int l_read(lua_State *L) /* (path, options) -> names, columns, units, lines */
{
    const char *path = ts_check_c_string(L, 1, "read_csv", "the path");
    const ts_csv_options options = read_options(L);
    ts_csv_table *table = ts_push_owner(L, table_type, sizeof *table, release_table);
    lua_toclose(L, -1);
    ts_error err;
    ts_check_status(L, "read_csv", ts_csv_read(path, &options, table, &err), &err);
    lua_newtable(L);
    lua_newtable(L);
    for (int64_t j = 0; j < table->count; j++) {
        ts_column *column = &table->columns[j];
        lua_pushlstring(L, column->name.text, column->name.length);
        lua_rawseti(L, -3, j + 1);
        if (column->texts)
            ts_push_text_list(L, column->texts, table->rows);
        else
            push_moved(L, &column->numbers);
        lua_rawseti(L, -2, j + 1);
    }
    ts_push_text_list(L, table->units, table->count);
    push_moved(L, &table->lines);
    return 4;
}

/* Replaces the column on top of the stack by what keeps it alive, and returns its length. */
static int64_t borrow_column(lua_State *L, ts_column *column)
{
    const ts_array *numbers = ts_test_array(L, -1);
    if (numbers) {
        column->numbers = *numbers;
        return numbers->rank == 1 ? numbers->shape[0] : -1;
    }
    int64_t rows;
    const char *subject = lua_pushfstring(L, "write_csv: column '%s'", column->name.text);
    column->texts = ts_push_texts_of(L, -2, subject, &rows);
    lua_replace(L, -3);
    lua_pop(L, 1);
    return rows;
}

static int l_write(lua_State *L) /* (path, names, columns, rows, separator) */
{
    const char *path = ts_check_c_string(L, 1, "write_csv", "the path");
    luaL_checktype(L, 3, LUA_TTABLE);
    const int64_t rows = luaL_checkinteger(L, 4);
    const char separator = *luaL_checkstring(L, 5);
    int64_t count;
    const ts_text *names = ts_push_texts_of(L, 2, "write_csv", &count);
    ts_column *columns = lua_newuserdatauv(L, (size_t)count * sizeof *columns, 0);
    lua_newtable(L);
    for (int64_t j = 0; j < count; j++) {
        columns[j] = (ts_column){.name = names[j]};
        lua_rawgeti(L, 3, j + 1);
        if (borrow_column(L, &columns[j]) != rows || rows < 0)
            ts_raise(L, "write_csv: column '%s' does not have %ld rows", names[j].text, rows);
        lua_rawseti(L, -2, j + 1);
    }
    ts_error err;
    ts_check_status(L, "write_csv", ts_csv_write(path, columns, count, rows, separator, &err),
                    &err);
    return 0;
}

int ts_open_csv(lua_State *L)
{
    static const luaL_Reg functions[] = {{"read", l_read}, {"write", l_write}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

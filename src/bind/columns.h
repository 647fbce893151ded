/* What the bindings of file formats share. */
#ifndef TS_BIND_COLUMNS_H
#define TS_BIND_COLUMNS_H
#include "bind/bind.h"
#include "io/column.h"

/* A path or a name, which a zero byte would cut short. */
const char *ts_check_c_string(lua_State *L, int index, const char *function, const char *what);

/* Pushes a userdata that holds the texts of the list at index, and keeps its strings alive. */
ts_text *ts_push_texts_of(lua_State *L, int index, const char *function, int64_t *count);

void ts_push_text_list(lua_State *L, const ts_text *texts, int64_t count);

/* Pushes a zeroed userdata that `release` frees on collection or closing, however often called. */
void *ts_push_owner(lua_State *L, const char *type, size_t size, lua_CFunction release);
#endif

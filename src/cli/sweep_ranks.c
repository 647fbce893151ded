/* A sweep's messages between ranks. Sending never waits, since both sides may send at once. */
#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

#include "bind/bind.h"
#include "cli/sweep.h"
#include "comm/comm.h"

typedef struct letter {
    struct letter *next;
    ts_message message;
    char bytes[];
} letter;

static letter *outbox;

static void free_delivered(void)
{
    for (letter **link = &outbox, *sent; (sent = *link);) {
        if (ts_message_done(&sent->message)) {
            *link = sent->next;
            free(sent);
        } else {
            link = &sent->next;
        }
    }
}

static void post(int to, const void *bytes, size_t size)
{
    letter *sent = malloc(sizeof *sent + size);
    if (!sent) ts_end_job("not enough memory for a message of the sweep");
    memcpy(sent->bytes, bytes, size);
    sent->message = ts_send(to, TS_SWEEP_RUNS, sent->bytes, (int64_t)size);
    sent->next = outbox;
    outbox = sent;
}

static int l_send(lua_State *L) /* (rank, text) */
{
    size_t size;
    const char *text = luaL_checklstring(L, 2, &size);
    post((int)luaL_checkinteger(L, 1), text, size);
    return 0;
}

static int l_receive(lua_State *L) /* () -> the text that another rank has sent, if one has */
{
    int from;
    int64_t size;
    free_delivered();

    if (!ts_probe(TS_SWEEP_RUNS, &from, &size)) return 0;
    luaL_Buffer text;
    ts_message message =
        ts_receive(from, TS_SWEEP_RUNS, luaL_buffinitsize(L, &text, (size_t)size), size);
    ts_message_wait(&message);
    luaL_pushresultsize(&text, (size_t)size);
    return 1;
}

void ts_add_sweep_rank_functions(lua_State *L)
{
    static const luaL_Reg functions[] = {{"send", l_send}, {"receive", l_receive}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}

void ts_dismiss_sweep_ranks(int exit_code)
{
    for (int to = 1; to < ts_rank_count(); to++)
        post(to, &(unsigned char){(unsigned char)exit_code}, 1);
    free_delivered();
}

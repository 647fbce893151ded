#include "sparse/entries.h"

#include <stdlib.h>

#include "base/memory.h"

ts_status ts_entries_add(ts_entries *entries, ts_entry entry, ts_error *err)
{
    if (entries->count == entries->room) {
        const int64_t room = entries->room + entries->room / 2 + 1024;
        const double added = (double)(room - entries->room) * sizeof entry;
        if (added > 1 << 24 && ts_memory_require(added, "the sparse matrix", err))
            return TS_NO_MEMORY;
        ts_entry *items = realloc(entries->items, (size_t)room * sizeof entry);
        if (!items)
            return TS_FAIL(err, TS_NO_MEMORY, "there is no memory left for the sparse matrix");
        entries->items = items;
        entries->room = room;
    }
    entries->items[entries->count++] = entry;
    return TS_OK;
}

void ts_entries_release(ts_entries *entries)
{
    free(entries->items);
    *entries = (ts_entries){0};
}

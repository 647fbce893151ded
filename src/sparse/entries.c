#include "sparse/entries.h"

#include <stdlib.h>

ts_status ts_entries_reserve(ts_entries *entries, int64_t more, ts_error *err)
{
    entries->list.size = sizeof(ts_entry);
    return ts_list_reserve(&entries->list, more, err);
}

void ts_entries_release(ts_entries *entries)
{
    free(entries->list.items);
    *entries = (ts_entries){0};
}

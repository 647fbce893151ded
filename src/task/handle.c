#include "task/handle.h"

#include <string.h>

int64_t ts_handle_bytes(const ts_handle *handle)
{
    const ts_region region = handle->kind ? handle->kind->region(handle) : (ts_region){0};
    return region.width * region.runs;
}

void ts_region_copy(ts_region to, ts_region from)
{
    for (int64_t run = 0; from.width > 0 && run < from.runs; run++)
        memcpy((char *)to.data + run * to.pitch, (char *)from.data + run * from.pitch,
               (size_t)from.width);
}

void ts_handle_assign(ts_handle *to, const ts_handle *from)
{
    const ts_handle_kind *kind = to->kind;
    const ts_region region = kind->region(to);
    ts_region_copy(region, kind->region(from));
    memcpy(to + 1, from + 1, kind->description_bytes - sizeof *to);
    kind->relocate(to, region.data, region.pitch);
}

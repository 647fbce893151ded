/* Whole tile matrices on devices: which has each tile, and tiles that are a device's array. */
#include "array/on_device.h"
#include "tile/device.h"
#include "tile/walk.h"

/* The diagonal, the tiles next to it and the tiles of each type are dealt out separately, so that
 * no device gets more than its share of the critical path or of the slow arithmetic. */
void ts_matrix_keep_on_devices(const ts_matrix *a, ts_device *preferred,
                               const ts_placement *placement)
{
    enum { CRITICAL_DIAGONALS = 2 };
    ts_device *devices[TS_MOST_DEVICES];
    const int count = ts_devices_with(preferred, devices);
    int64_t dealt[CRITICAL_DIAGONALS + TS_DTYPES] = {0};
    for (ts_walk w = ts_tiles(a); count && ts_next(&w);) {
        ts_handle *handle = &w.tile->handle;
        const bool critical = a->lower && w.i - w.j < CRITICAL_DIAGONALS;
        const int64_t pile = critical ? w.i - w.j : CRITICAL_DIAGONALS + w.tile->block.dtype;
        handle->stays = true;
        handle->device = placement ? placement->devices[w.i + w.j * placement->tile_rows] : 0;
        handle->placed = handle->device;
        if (!handle->placed) handle->device = (int8_t)(1 + (pile + dealt[pile]++) % count);
    }
}

ts_status ts_matrix_adopt(const ts_matrix *a, const ts_block *mirror, const ts_array *entries,
                          ts_access access, ts_error *err)
{
    ts_stream *stream = ts_main_stream(ts_array_device(entries));
    const int64_t pitch = mirror->leading * (int64_t)ts_dtype_size(mirror->dtype);
    ts_place first;
    ts_status status = ts_array_acquire_on(entries, stream, access, &first, err);
    if (!status) status = ts_stream_wait(stream, err);
    for (ts_walk w = ts_tiles(a); !status && ts_next(&w);) {
        const int64_t offset = (char *)w.tile->block.data - (char *)mirror->data;
        status = ts_handle_adopt(&w.tile->handle, (ts_place){first.buffer, first.offset + offset},
                                 pitch, err);
    }
    return status;
}

ts_status ts_matrix_return(const ts_matrix *a, ts_error *err)
{
    ts_status status = TS_OK;
    for (ts_walk w = ts_tiles(a); a->mirror.storage && !status && ts_next(&w);)
        status = ts_handle_return(&w.tile->handle, err);
    return status;
}

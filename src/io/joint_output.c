#include "io/joint_output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "comm/comm.h"

enum { LEAST_BYTES_SENT_AHEAD = 1 << 16 };

/* The file has its whole size from the start, and is open only for writing. A client of NFS then
 * sends just the bytes that it wrote, and not whole pages with its neighbour's part blank. */
static ts_status open_part(ts_joint_output *out, ts_error *err)
{
    out->descriptor = open(out->output.temporary, O_WRONLY | O_CLOEXEC);
    if (out->descriptor >= 0) return TS_OK;
    if (errno != ENOENT) return ts_output_failure(&out->output, err);
    return TS_FAIL(err, TS_IO, "cannot write '%s': rank %d does not share its folder with rank 0",
                   out->output.path, ts_rank());
}

ts_status ts_joint_begin(ts_joint_output *out, const char *path, int64_t size, ts_error *err)
{
    *out = (ts_joint_output){.descriptor = -1, .output.path = path};
    ts_status status = ts_rank() ? TS_OK : ts_output_begin(&out->output, path, true, err);
    out->open = !status;
    if (!status && !ts_rank() && ftruncate(fileno(out->output.stream), size))
        status = ts_output_failure(&out->output, err);
    if (!(status = ts_agree(status, err))) {
        ts_broadcast(out->output.temporary, sizeof out->output.temporary, 0);
        status = ts_agree(open_part(out, err), err);
    }
    if (status) ts_joint_discard(out);
    return status;
}

ts_status ts_joint_put(const ts_joint_output *out, int64_t offset, const void *bytes, int64_t size,
                       ts_error *err)
{
    for (int64_t done = 0; done < size;) {
        const ssize_t written = pwrite(out->descriptor, (const char *)bytes + done,
                                       (size_t)(size - done), offset + done);
        if (written < 0 && errno != EINTR) return ts_output_failure(&out->output, err);
        if (written > 0) done += written;
    }
    /* The disk works while the next part is made. A failure shows at the end's fsync. */
    if (size >= LEAST_BYTES_SENT_AHEAD)
        sync_file_range(out->descriptor, offset, size, SYNC_FILE_RANGE_WRITE);
    return TS_OK;
}

static ts_status close_part(ts_joint_output *out, ts_status status, ts_error *err)
{
    if (!status && fsync(out->descriptor) && errno != EINVAL)
        status = ts_output_failure(&out->output, err);
    if (out->descriptor >= 0 && close(out->descriptor) && !status)
        status = ts_output_failure(&out->output, err);
    out->open = false;
    return status;
}

ts_status ts_joint_end(ts_joint_output *out, ts_status status, ts_error *err)
{
    status = ts_agree(close_part(out, status, err), err);
    return ts_agree(ts_rank() ? status : ts_output_end(&out->output, status, err), err);
}

void ts_joint_discard(ts_joint_output *out)
{
    if (!out->open) return;
    ts_error unused;
    close_part(out, TS_INVALID, &unused);
    if (!ts_rank()) ts_output_end(&out->output, TS_INVALID, &unused);
}

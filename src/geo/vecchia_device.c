/* A pass on the chosen devices. Each takes an equal part of this rank's sets, and brings all that
 * it needs in one buffer: that is small beside the arithmetic, and nothing has to be kept up to
 * date. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/embed.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "device/device.h"
#include "geo/vecchia_sets.h"
#include "kernels/conditioning_device.h"

TS_EMBED(ts_conditioning_layout_text, "kernels/conditioning_layout.h");
TS_EMBED(ts_conditioning_sent_text, "kernels/conditioning_device.h");
TS_EMBED(ts_conditioning_table_text, "kernels/device_correlation.inc");
TS_EMBED(ts_conditioning_thread_text, "kernels/conditioning_thread.inc");
TS_EMBED(ts_conditioning_text, "kernels/conditioning.inc");
TS_EMBED(ts_conditioning_pass_text, "kernels/conditioning_device.inc");

_Static_assert((int)TS_DEVICE_AXES == TS_MOST_AXES && (int)TS_DEVICE_SUMMANDS == TS_MOST_SUMMANDS &&
                   (int)TS_DEVICE_TABLES == TS_SUMMAND_TABLES,
               "a sent field holds a field");

enum { THREADS_PER_UNIT = 256, CELL_BYTES = TS_CELL_THREADS * sizeof(double) };

/* One device's part. Without a buffer, sending only counts the bytes. The first failure sticks. */
typedef struct part {
    const ts_pass *pass;
    int64_t first; /* among this rank's sets */
    ts_stream *stream;
    ts_buffer *buffer;
    int64_t used;
    ts_sent_pass sent;
    ts_sent_field *fields;
    double *sums;
    ts_status status;
    ts_error *err;
} part;

static int64_t reserve(part *p, int64_t bytes)
{
    const int64_t offset = p->used;
    p->used += ts_round_up(bytes, CELL_BYTES);
    return offset;
}

static int64_t send(part *p, const void *from, int64_t count, size_t size)
{
    if (!from || !count) return -1;
    const ts_extent extent = ts_bytes_extent(count * (int64_t)size);
    const ts_place to = {p->buffer, reserve(p, extent.width)};
    if (p->buffer && !p->status) p->status = ts_upload(p->stream, to, from, extent, p->err);
    return to.offset;
}

static void send_summand(part *p, const ts_summand_tables *from, ts_sent_summand *to)
{
    *to = (ts_sent_summand){from->axes, from->time, from->variable,
                            .shares_table = from->shares_table};
    memcpy(to->scales, from->scales, sizeof to->scales);
    memcpy(to->turns, from->turns, sizeof to->turns);
    memcpy(to->amplitudes, from->amplitudes, sizeof to->amplitudes);
    for (int k = 0; k < TS_SUMMAND_TABLES; k++) {
        const ts_correlation_table *table = from->tables + k;
        const int64_t numbers[] = {
            send(p, table->pieces, table->count * TS_PIECE_TERMS, sizeof(double)), table->first,
            table->count, table->piece_bits};
        memcpy(to->tables[k], numbers, sizeof numbers);
    }
}

static void send_field(part *p, int64_t which)
{
    const ts_field *field = p->pass->fields[which];
    const ts_points *points = &field->sites.points, *first = &p->pass->fields[0]->sites.points;
    const int64_t n = p->pass->site_count;
    ts_sent_field *to = p->fields + which;
    for (int k = 0; k < points->dimension; k++)
        to->axes[k] = which && points->axis[k] == first->axis[k]
                          ? p->fields->axes[k]
                          : send(p, points->axis[k], n, sizeof(double));
    to->weights = send(p, points->weights, n, sizeof(double));
    to->replicate = field->model->sites.axes.replicate;
    to->summand_count = field->model->covariance.summand_count;
    const ts_summand_tables whole = {points->dimension, .scales = {1, 1, 1}, .amplitudes = {1},
                                     .tables = {field->table}};
    for (int k = 0; k < to->summand_count; k++)
        send_summand(p, field->plain ? &whole : field->summands + k, to->summands + k);
}

static void send_pass(part *p)
{
    const ts_pass *pass = p->pass;
    const ts_conditioning *c = &pass->layout;
    const int64_t entries = p->sent.count * c->size;
    p->used = 0;
    for (int64_t k = 0; k <= c->changes; k++) send_field(p, k);
    p->sent.fields = send(p, p->fields, c->changes + 1, sizeof *p->fields);
    p->sent.members = send(p, pass->sets->members + p->first * c->size, entries, sizeof(int32_t));
    p->sent.columns =
        send(p, pass->fields[0]->columns, c->columns * pass->site_count, sizeof(double));
    p->sent.diagonal = send(p, pass->diagonal, pass->site_count, sizeof(double));
    p->sent.weights = pass->weights ? reserve(p, entries * (int64_t)sizeof(double)) : -1;
    p->sent.work = p->used;
}

/* As many threads as keep the device busy and fit; none if too few do. */
static void choose_threads(part *p, ts_device *device)
{
    const ts_device_facts *facts = ts_device_facts_of(device);
    send_pass(p);
    const int64_t room =
        ts_min((int64_t)ts_device_available(device), (int64_t)facts->largest_buffer) / 8 * 7 -
        p->used;
    const int64_t fitting = room / (p->pass->layout.cells * CELL_BYTES) * TS_CELL_THREADS;
    const int64_t useful =
        ts_round_up(ts_min(p->sent.count, facts->units * THREADS_PER_UNIT), TS_CELL_THREADS);
    p->sent.threads = room < 0 ? 0 : ts_min(fitting, useful);
}

static ts_status compile(ts_device *device, ts_device_kernel **out, ts_error *err)
{
    char *text;
    if (asprintf(&text, "#define int64_t i64\n%s%s%s%s%s%s", ts_conditioning_layout_text,
                 ts_conditioning_sent_text, ts_conditioning_table_text, ts_conditioning_thread_text,
                 ts_conditioning_text, ts_conditioning_pass_text) < 0)
        return TS_FAIL(err, TS_NO_MEMORY, "out of memory for a kernel's text");
    const ts_status status = ts_device_compile(device, text, "ts_condition", out, err);
    free(text);
    return status;
}

static ts_status start(part *p, ts_device *device)
{
    const ts_conditioning *c = &p->pass->layout;
    const int64_t groups = p->sent.threads / TS_CELL_THREADS,
                  width = (c->cells - c->sums) * CELL_BYTES;
    ts_device_kernel *kernel;
    ts_status status;
    if (!(p->sums = ts_allocate(groups, (size_t)width, "the likelihood's sums", p->err)))
        return TS_NO_MEMORY;
    if ((status = compile(device, &kernel, p->err)) ||
        (status = ts_buffer_new(device, (uint64_t)(p->used + groups * c->cells * CELL_BYTES),
                                &p->buffer, p->err)))
        return status;
    p->stream = ts_main_stream(device);
    send_pass(p);
    const ts_argument arguments[] = {TS_BUFFER_ARGUMENT(p->buffer), TS_VALUE_ARGUMENT(p->sent),
                                     TS_VALUE_ARGUMENT(*c)};
    return p->status ? p->status
                     : ts_device_launch(p->stream, kernel, (ts_grid){{groups}, {TS_CELL_THREADS}},
                                        3, arguments, p->err);
}

/* Apart from the start, since a download may wait for the kernel. */
static ts_status collect(const part *p, double *sums)
{
    const ts_conditioning *c = &p->pass->layout;
    const int64_t count = c->cells - c->sums, groups = p->sent.threads / TS_CELL_THREADS;
    const ts_extent of_sums = {count * CELL_BYTES, groups, count * CELL_BYTES,
                               c->cells * CELL_BYTES};
    ts_status status =
        ts_download(p->stream, p->sums, (ts_place){p->buffer, p->sent.work + c->sums * CELL_BYTES},
                    of_sums, p->err);
    if (!status && p->pass->weights)
        status =
            ts_download(p->stream, p->pass->weights + p->first * c->size,
                        (ts_place){p->buffer, p->sent.weights},
                        ts_bytes_extent(p->sent.count * c->size * (int64_t)sizeof(double)), p->err);
    if (status || (status = ts_stream_wait(p->stream, p->err))) return status;
    for (int64_t i = 0; i < count; i++) {
        long double sum = 0;
        for (int64_t group = 0; group < groups; group++)
            for (int lane = 0; lane < TS_CELL_THREADS; lane++)
                sum += p->sums[(group * count + i) * TS_CELL_THREADS + lane];
        sums[i] += (double)sum;
    }
    return ts_poll_interrupt(p->err);
}

ts_status ts_run_pass_on_devices(const ts_pass *pass, double *sums, bool *done, ts_error *err)
{
    ts_device *devices[TS_MOST_DEVICES];
    const int64_t sets = pass->sets->end - pass->sets->first, fields = pass->layout.changes + 1;
    const int count = (int)ts_min(ts_chosen_devices(devices), sets);
    *done = count > 0 && !pass->fields[0]->model->covariance.functions;
    if (!*done) return TS_OK;
    ts_sent_field *sent = ts_allocate_zeroed(count * fields, sizeof *sent, "the covariance", err);
    if (!sent) return TS_NO_MEMORY;
    part parts[TS_MOST_DEVICES];
    for (int d = 0; d < count; d++) {
        const int64_t first = sets * d / count;
        parts[d] = (part){
            pass, first,
            .sent = {.count = sets * (d + 1) / count - first, .site_count = pass->site_count},
            .fields = sent + d * fields, .err = err};
        choose_threads(parts + d, devices[d]);
        *done &= parts[d].sent.threads > 0;
    }
    ts_status status = TS_OK;
    for (int d = 0; *done && !status && d < count; d++) status = start(parts + d, devices[d]);
    for (int d = 0; *done && !status && d < count; d++) status = collect(parts + d, sums);
    for (int d = 0; d < count; d++) {
        ts_error later;
        if (status && parts[d].stream) ts_stream_wait(parts[d].stream, &later);
        ts_buffer_free(parts[d].buffer);
        free(parts[d].sums);
    }
    free(sent);
    return status;
}

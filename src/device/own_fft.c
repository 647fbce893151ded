/* Stockham's passes for a length with small factors. Any other is a convolution (Bluestein, 1970):
 * with c_j = w^(j^2 / 2), X_k = c_k sum_j (x_j c_j) conj(c_(k - j)). */
#include "base/embed.h"
#include "device/own.h"

TS_EMBED(ts_fft_text, "kernels/device_fft.inc");

enum { ROOTS, CHIRP, FILTER };
enum { USUAL_RADIX = 8, LARGEST_RADIX = 64, MOST_BUFFERS = 6 };

/* The first failure sticks, and later steps do nothing. */
typedef struct job {
    ts_stream *stream;
    ts_dtype dtype;
    ts_buffer *buffers[MOST_BUFFERS];
    int held;
    ts_status status;
    ts_error *err;
} job;

static ts_place new_room(job *j, int64_t count)
{
    ts_buffer **buffer = &j->buffers[j->held++];
    if (!j->status)
        j->status =
            ts_buffer_new(j->stream->device, count * ts_dtype_size(j->dtype), buffer, j->err);
    return (ts_place){*buffer, 0};
}

static void run(job *j, const char *name, int64_t items, int count, const ts_argument *arguments)
{
    ts_device_kernel *kernel;
    if (j->status) return;
    j->status = ts_own_kernel(j->stream, ts_fft_text, j->dtype, name, &kernel, j->err);
    if (j->status) return;
    j->status =
        ts_device_launch(j->stream, kernel, ts_grid_for(kernel, items), count, arguments, j->err);
}

static void tabulate(job *j, ts_place table, int64_t count, int64_t n, int64_t kind, bool inverse)
{
    const double sign = inverse ? 1 : -1;
    const ts_argument arguments[] = {TS_BUFFER_ARGUMENT(table.buffer), TS_VALUE_ARGUMENT(count),
                                     TS_VALUE_ARGUMENT(n), TS_VALUE_ARGUMENT(kind),
                                     TS_VALUE_ARGUMENT(sign)};
    run(j, "tabulate", count, 5, arguments);
}

#define PLACE(place) TS_BUFFER_ARGUMENT((place).buffer), TS_VALUE_ARGUMENT((place).offset)

static int64_t elements_of(const ts_device_transform *t)
{
    return t->inner * t->length * t->outer;
}

static int64_t radix_for(int64_t n)
{
    for (int64_t radix = USUAL_RADIX; radix > 1; radix--)
        if (n % radix == 0) return radix;
    for (int64_t radix = USUAL_RADIX + 1; radix <= LARGEST_RADIX; radix++)
        if (n % radix == 0) return radix;
    return 0;
}

static bool has_small_factors(int64_t n)
{
    for (int64_t radix; (radix = radix_for(n));) n /= radix;
    return n == 1;
}

static void stockham(job *j, const ts_device_transform *t, ts_place spare, ts_place roots)
{
    const int64_t count = elements_of(t);
    tabulate(j, roots, t->length, t->length, ROOTS, t->inverse);
    ts_place source = t->data, target = spare;
    for (int64_t done = 1, radix; (radix = radix_for(t->length / done)); done *= radix) {
        const ts_argument arguments[] = {PLACE(target),
                                         PLACE(source),
                                         TS_BUFFER_ARGUMENT(roots.buffer),
                                         TS_VALUE_ARGUMENT(count),
                                         TS_VALUE_ARGUMENT(t->inner),
                                         TS_VALUE_ARGUMENT(t->length),
                                         TS_VALUE_ARGUMENT(done),
                                         TS_VALUE_ARGUMENT(radix)};
        run(j, "join", count, 10, arguments);
        const ts_place written = target;
        target = source;
        source = written;
    }
    if (j->status || source.buffer == t->data.buffer) return;
    const ts_extent whole = ts_bytes_extent(count * (int64_t)ts_dtype_size(t->dtype));
    j->status = ts_device_copy(j->stream, t->data, source, whole, j->err);
}

static void modulate(job *j, const ts_device_transform *to, const ts_device_transform *from,
                     ts_place factors, double scale)
{
    const int64_t count = elements_of(to);
    const ts_argument arguments[] = {PLACE(to->data),
                                     PLACE(from->data),
                                     TS_BUFFER_ARGUMENT(factors.buffer),
                                     TS_VALUE_ARGUMENT(count),
                                     TS_VALUE_ARGUMENT(to->inner),
                                     TS_VALUE_ARGUMENT(to->length),
                                     TS_VALUE_ARGUMENT(from->length),
                                     TS_VALUE_ARGUMENT(scale)};
    run(j, "modulate", count, 10, arguments);
}

static void bluestein(job *j, const ts_device_transform *t)
{
    int64_t m = 1;
    while (m < 2 * t->length - 1) m *= 2;
    const ts_device_transform filter = {t->dtype, false, 1, m, 1, new_room(j, m)};
    ts_device_transform padded = {t->dtype, false, t->inner, m, t->outer, {0}};
    padded.data = new_room(j, elements_of(&padded));
    const ts_place spare = new_room(j, elements_of(&padded));
    const ts_place roots = new_room(j, m), chirp = new_room(j, t->length);
    tabulate(j, chirp, t->length, t->length, CHIRP, t->inverse);
    tabulate(j, filter.data, m, t->length, FILTER, t->inverse);
    stockham(j, &filter, spare, roots);
    modulate(j, &padded, t, chirp, 1);
    stockham(j, &padded, spare, roots);
    modulate(j, &padded, &padded, filter.data, 1 / (double)m);
    padded.inverse = true;
    stockham(j, &padded, spare, roots);
    modulate(j, t, &padded, chirp, 1);
}

ts_status ts_own_fft(ts_stream *stream, const ts_device_transform *t, ts_error *err)
{
    job j = {.stream = stream, .dtype = t->dtype, .err = err};
    if (has_small_factors(t->length)) {
        const ts_place spare = new_room(&j, elements_of(t));
        stockham(&j, t, spare, new_room(&j, t->length));
    } else {
        bluestein(&j, t);
    }
    ts_error later;
    const ts_status waited = stream == stream->device->main_stream
                                 ? TS_OK
                                 : ts_stream_wait(stream, j.status ? &later : err);
    while (j.held) ts_buffer_free(j.buffers[--j.held]);
    return j.status ? j.status : waited;
}

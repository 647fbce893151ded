/* Arrays that several streams use at once. #device */
#include "array/on_device.h"
#include "devices.h"

enum { COUNT = 1 << 20, BYTES = COUNT * sizeof(double), DELAYS = 8 };

static ts_array spare[2];

static ts_array filled(double value)
{
    ts_array a;
    OK(ts_array_new_on(devices[0], TS_F64, 1, &(int64_t){COUNT}, &a, &err));
    double *values = ts_array_acquire(&a, TS_WRITE);
    for (int i = 0; i < COUNT; i++) values[i] = value;
    ts_place uploaded_to;
    OK(ts_array_acquire_on(&a, stream, TS_READ, &uploaded_to, &err));
    return a;
}

static void queue_copy(ts_stream *on, const ts_array *to, const ts_array *from)
{
    ts_place source, target;
    OK(ts_array_acquire_on(from, on, TS_READ, &source, &err));
    OK(ts_array_acquire_on(to, on, TS_WRITE, &target, &err));
    OK(ts_device_copy(on, target, source, ts_bytes_extent(BYTES), &err));
}

/* A stream with enough queued that another would overtake it. */
static ts_stream *busy_stream(void)
{
    ts_stream *busy;
    OK(ts_stream_new(devices[0], &busy, &err));
    for (int i = 0; i < DELAYS; i++) queue_copy(busy, &spare[0], &spare[1]);
    return busy;
}

static bool holds(const ts_array *a, double value)
{
    const double *values = ts_array_acquire(a, TS_READ);
    bool all = true;
    for (int i = 0; i < COUNT; i++) all &= values[i] == value;
    return all;
}

static void a_read_follows_another_streams_write(void)
{
    ts_array one = filled(1), middle = filled(2), end = filled(3);
    ts_stream *busy = busy_stream();
    queue_copy(busy, &middle, &one);
    queue_copy(stream, &end, &middle);
    CHECK(holds(&end, 1));
    ts_array_free_stream(busy);
    ts_array_release(&one);
    ts_array_release(&middle);
    ts_array_release(&end);
}

static void a_write_follows_another_streams_read(void)
{
    ts_array one = filled(1), two = filled(2), kept = filled(3);
    ts_stream *busy = busy_stream();
    queue_copy(busy, &kept, &one);
    queue_copy(stream, &one, &two);
    CHECK(holds(&one, 2) && holds(&kept, 1));
    ts_array_free_stream(busy);
    ts_array_release(&one);
    ts_array_release(&two);
    ts_array_release(&kept);
}

static void a_freed_buffer_is_not_reused_while_a_stream_reads_it(void)
{
    ts_array dropped = filled(1), two = filled(2), kept = filled(3), reused;
    ts_stream *busy = busy_stream();
    queue_copy(busy, &kept, &dropped);
    ts_array_release(&dropped);
    OK(ts_array_new_on(devices[0], TS_F64, 1, two.shape, &reused, &err));
    queue_copy(stream, &reused, &two);
    CHECK(holds(&reused, 2) && holds(&kept, 1));
    ts_array_free_stream(busy);
    ts_array_release(&two);
    ts_array_release(&kept);
    ts_array_release(&reused);
}

static void values_pass_along_more_streams_than_are_tracked(void)
{
    enum { STREAMS = 70 };
    ts_stream *streams[STREAMS];
    ts_array ring[] = {filled(1), filled(2), filled(3)}, blank = filled(0);
    for (int i = 0; i < STREAMS; i++) {
        OK(ts_stream_new(devices[0], &streams[i], &err));
        queue_copy(streams[i], &ring[(i + 1) % 3], &ring[i % 3]);
        queue_copy(streams[i], &ring[i % 3], &blank);
    }
    CHECK(holds(&ring[STREAMS % 3], 1));
    for (int i = 0; i < STREAMS; i++) ts_array_free_stream(streams[i]);
    for (int i = 0; i < 3; i++) ts_array_release(&ring[i]);
    ts_array_release(&blank);
}

static ts_status always_fails(ts_error *error)
{
    return TS_FAIL(error, TS_INVALID, "a kernel failed");
}

static void a_failure_at_a_wait_is_reported_once(void)
{
    queue_copy(stream, &spare[0], &spare[1]);
    ts_array_after_waits(always_fails);
    REFUSED(TS_INVALID, "a kernel failed", ts_array_fetch(&spare[0], &err));
    queue_copy(stream, &spare[0], &spare[1]);
    CHECK(holds(&spare[0], 7));
    ts_array_after_waits(NULL);
    REFUSED(TS_INVALID, "a kernel failed", ts_array_late_failure(&err));
    OK(ts_array_late_failure(&err));
}

static void all_memory_is_given_back(void)
{
    ts_array_release(&spare[0]);
    ts_array_release(&spare[1]);
    CHECK(ts_array_bytes_freed() == ts_array_bytes_allocated());
}

int main(void)
{
    open_devices();
    spare[0] = filled(0);
    spare[1] = filled(7);
    RUN(a_read_follows_another_streams_write);
    RUN(a_write_follows_another_streams_read);
    RUN(a_freed_buffer_is_not_reused_while_a_stream_reads_it);
    RUN(values_pass_along_more_streams_than_are_tracked);
    RUN(a_failure_at_a_wait_is_reported_once);
    RUN(all_memory_is_given_back);
    ts_devices_finish();
    return check_summary();
}

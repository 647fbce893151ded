/* Runs again on a #device, and on the stand-ins for #cuda and #hip. */
#include <pthread.h>

#include "base/half.h"
#include "devices.h"

static const char text[] =
    "TS_KERNEL count(TS_GLOBAL double *x, i64 n, i64 rounds) {\n"
    "    TS_FOR(i, n) { double v = x[i]; for (i64 r = 0; r < rounds; r++) v += 1; x[i] = v; }\n"
    "}\n"
    "TS_KERNEL narrow(TS_GLOBAL double *x, TS_GLOBAL u16 *h, i64 n) {\n"
    "    TS_FOR(i, n) {\n"
    "        h[2 * i] = ts_float_to_f16(ts_round_to_odd(x[i]));\n"
    "        h[2 * i + 1] = ts_float_to_bf16(ts_round_to_odd(x[i]));\n"
    "        x[i] = ts_f16_to_float((u16)i);\n"
    "    }\n"
    "}\n"
    "TS_KERNEL gather(TS_GLOBAL double *x, TS_GLOBAL i64 *k, TS_GLOBAL char *absent) {\n"
    "    TS_SHARED i32 members[1];\n"
    "    const i64 i = TS_GLOBAL_ID(0) + TS_GLOBAL_SIZE(0) * TS_GLOBAL_ID(1);\n"
    "    const int first = TS_LOCAL_ID(0) + TS_LOCAL_ID(1) == 0;\n"
    "    if (first) members[0] = 0;\n"
    "    TS_BARRIER();\n"
    "    ts_local_atomic_add_i32(members, 1);\n"
    "    TS_BARRIER();\n"
    "    if (first) ts_atomic_add_i64(k, members[0]);\n"
    "    ts_atomic_add_f64(x, i), ts_atomic_max_f64(x + 1, i), ts_atomic_min_i64(k + 1, -i);\n"
    "    if (ts_atomic_cas_i64(k + 2, 0, 7) == 0) x[2] = x[2] * x[2] - 1;\n"
    "    if (i == 0) k[3] = ts_mul_hi64(-1, 5) + (absent != 0);\n"
    "}\n";

static ts_device_kernel *kernel_of(ts_device *device, const char *name)
{
    ts_device_kernel *kernel = NULL;
    if (!OK(ts_device_compile(device, text, name, &kernel, &err))) exit(1);
    return kernel;
}

static void count_up(ts_stream *on, ts_place x, int64_t n, int64_t rounds)
{
    ts_device_kernel *kernel = kernel_of(ts_stream_device(on), "count");
    const ts_argument arguments[] = {TS_BUFFER_ARGUMENT(x.buffer), TS_VALUE_ARGUMENT(n),
                                     TS_VALUE_ARGUMENT(rounds)};
    OK(ts_device_launch(on, kernel, ts_grid_for(kernel, n), 3, arguments, &err));
}

static void copies_runs_between_devices(void)
{
    char source[64], result[64] = {0}, expected[64] = {0};
    for (int i = 0; i < 64; i++) source[i] = (char)(i + 1);
    ts_place near = uploaded(result, 64), far = {0};
    OK(ts_buffer_new(devices[device_count - 1], 64, &far.buffer, &err));
    near.offset = 11, far.offset = 7;
    OK(ts_upload(stream, near, source + 1, (ts_extent){3, 4, 5, 9}, &err));
    OK(ts_device_zero(stream, (ts_place){near.buffer, 12}, 1, &err));
    OK(ts_device_copy(stream, (ts_place){near.buffer, 40}, near, (ts_extent){3, 4, 6, 5}, &err));
    near.offset = 40;
    OK(ts_device_copy(stream, far, near, (ts_extent){3, 4, 4, 6}, &err));
    OK(ts_download(stream, result + 2, far, (ts_extent){3, 4, 10, 4}, &err));
    OK(ts_stream_wait(stream, &err));
    for (int run = 0; run < 4; run++) memcpy(expected + 2 + 10 * run, source + 1 + 9 * run, 3);
    expected[3] = 0;
    CHECK(memcmp(result, expected, 64) == 0);
    REFUSED(TS_INVALID, "outside", ts_upload(stream, near, source, (ts_extent){8, 8, 99, 8}, &err));
    ts_buffer_free(near.buffer), ts_buffer_free(far.buffer);
}

static void narrows_and_widens_as_the_cpu_does(void)
{
    enum { N = 1 << 16 };
    static double x[N], wide[N];
    static uint16_t halves[N][2];
    /* Each lies on, just below or just above a tie. */
    for (int i = 0; i < N; i++)
        x[i] =
            ((double)ts_f16_to_float(i) + ts_f16_to_float(i ^ 1)) / 2 * (1 + (i % 3 - 1) * 1e-12);
    const int64_t n = N;
    const ts_place values = uploaded(x, sizeof x), narrow = uploaded(halves, sizeof halves);
    const ts_argument arguments[] = {TS_BUFFER_ARGUMENT(values.buffer),
                                     TS_BUFFER_ARGUMENT(narrow.buffer), TS_VALUE_ARGUMENT(n)};
    ts_device_kernel *kernel = kernel_of(devices[0], "narrow");
    OK(ts_device_launch(stream, kernel, (ts_grid){{3}, {64}}, 3, arguments, &err));
    download(wide, values, sizeof wide), download(halves, narrow, sizeof halves);
    for (int i = 0; i < N; i++) {
        CHECK(isnan(wide[i]) ? isnan(ts_f16_to_float(i)) : wide[i] == ts_f16_to_float(i));
        CHECK(isnan(x[i])
                  ? isnan(ts_f16_to_float(halves[i][0])) && isnan(ts_bf16_to_float(halves[i][1]))
                  : halves[i][0] == ts_float_to_f16(ts_round_to_odd(x[i])) &&
                        halves[i][1] == ts_float_to_bf16(ts_round_to_odd(x[i])));
    }
    ts_buffer_free(values.buffer), ts_buffer_free(narrow.buffer);
}

static void runs_groups_and_atomics_and_fuses_nothing(void)
{
    double x[3] = {0, 0, 1 + 0x1p-30};
    int64_t k[4] = {0};
    const ts_place reals = uploaded(x, sizeof x), integers = uploaded(k, sizeof k);
    const ts_argument arguments[] = {TS_BUFFER_ARGUMENT(reals.buffer),
                                     TS_BUFFER_ARGUMENT(integers.buffer), TS_BUFFER_ARGUMENT(NULL)};
    ts_device_kernel *kernel = kernel_of(devices[0], "gather");
    OK(ts_device_launch(stream, kernel, (ts_grid){{5, 3}, {8, 4}}, 3, arguments, &err));
    download(x, reals, sizeof x), download(k, integers, sizeof k);
    CHECK(x[0] == 479 * 240 && x[1] == 479 && x[2] == 0x1p-29);
    CHECK(k[0] == 480 && k[1] == -479 && k[2] == 7 && k[3] == 4);
    REFUSED(TS_INVALID, "too large",
            ts_device_launch(stream, kernel, (ts_grid){{1}, {64, 64}}, 3, arguments, &err));
    if (ts_device_facts_of(devices[0])->backend == TS_HIP)
        REFUSED(TS_INVALID, "2^32 work items",
                ts_device_launch(stream, kernel, (ts_grid){{1 << 24}, {256}}, 3, arguments, &err));
    ts_buffer_free(reals.buffer), ts_buffer_free(integers.buffer);
}

static void *count_twice_on_another_stream(void *place)
{
    ts_stream *other;
    ts_event *event;
    OK(ts_urgent_stream_new(devices[0], &other, &err));
    count_up(other, *(ts_place *)place, 1, 3000000);
    OK(ts_event_record(other, &event, &err));
    OK(ts_stream_follow(stream, event, &err));
    count_up(stream, *(ts_place *)place, 1, 1);
    bool done;
    OK(ts_event_wait(event, &err));
    OK(ts_event_test(event, &done, &err));
    CHECK(done);
    ts_event_free(event);
    ts_stream_free(other);
    return NULL;
}

static void orders_streams_from_any_thread(void)
{
    double *x;
    OK(ts_pinned_new(devices[0], sizeof *x, (void **)&x, &err));
    *x = 5;
    ts_place place = uploaded(x, sizeof *x);
    pthread_t thread;
    pthread_create(&thread, NULL, count_twice_on_another_stream, &place);
    pthread_join(thread, NULL);
    download(x, place, sizeof *x);
    CHECK(*x == 3000006);
    ts_pinned_free(devices[0], x);
    ts_buffer_free(place.buffer);
}

static void reuses_a_buffer_only_after_its_work(void)
{
    ts_stream *other;
    OK(ts_stream_new(devices[0], &other, &err));
    double x = 0;
    const ts_place old = uploaded(&x, sizeof x);
    count_up(stream, old, 1, 20000000);
    ts_buffer_free(old.buffer);
    ts_place again = {0};
    OK(ts_buffer_new(devices[0], sizeof x, &again.buffer, &err));
    CHECK(again.buffer == old.buffer);
    OK(ts_device_zero(other, again, sizeof x, &err));
    ts_stream_free(other);
    download(&x, again, sizeof x);
    CHECK(x == 0);
    ts_buffer_free(again.buffer);
}

static void reuses_pinned_memory_of_a_similar_size(void)
{
    void *first, *second, *between;
    OK(ts_pinned_new(devices[0], 70000, &first, &err));
    ts_pinned_free(devices[0], first);
    OK(ts_pinned_new(devices[0], 9 << 20, &between, &err));
    OK(ts_pinned_new(devices[0], 130000, &second, &err));
    CHECK(second == first);
    ts_pinned_free(devices[0], second), ts_pinned_free(devices[0], between);
}

static void keeps_to_its_memory(void)
{
    ts_buffer *first, *second;
    CHECK(ts_device_available(devices[0]) == 8 << 20);
    OK(ts_buffer_new(devices[0], 5 << 20, &first, &err));
    REFUSED(TS_NO_MEMORY, "4.0 MiB is needed, and 3.0 MiB of its 8.0 MiB is free",
            ts_buffer_new(devices[0], 4 << 20, &second, &err));
    REFUSED(TS_NO_MEMORY, "out of memory", ts_buffer_new(devices[0], UINT64_MAX, &second, &err));
    ts_buffer_free(first);
    OK(ts_buffer_new(devices[0], 8 << 20, &second, &err));
    ts_buffer_free(second);
}

static void reports_a_wrong_text_or_device(void)
{
    ts_device_kernel *kernel;
    REFUSED(
        TS_DEVICE_FAILED, "undeclared_name",
        ts_device_compile(devices[0], "TS_KERNEL f() { undeclared_name++; }", "f", &kernel, &err));
    REFUSED(TS_DEVICE_FAILED, "looking for a kernel",
            ts_device_compile(devices[0], text, "absent", &kernel, &err));
    if (device_count < 2) return;
    ts_place far = {0};
    OK(ts_buffer_new(devices[1], 8, &far.buffer, &err));
    REFUSED(TS_INVALID, "cannot use what is on", ts_device_zero(stream, far, 8, &err));
    ts_buffer_free(far.buffer);
}

static void ranks_divide_the_devices(void)
{
    ts_device *share[TS_MOST_DEVICES];
    for (int rank = 0; device_count > 1 && rank <= device_count; rank++) {
        OK(ts_device_share(rank, device_count + 1, &err));
        CHECK(ts_chosen_devices(share) == 1 && share[0] == devices[rank % device_count]);
        CHECK(ts_default_device() == share[0]);
    }
    OK(ts_device_share(0, 1, &err));
    CHECK(ts_chosen_devices(share) == device_count);
}

int main(void)
{
    setenv("TESSERA_DEVICE_MEMORY", "8M", 1);
    open_devices();
    RUN(copies_runs_between_devices);
    RUN(narrows_and_widens_as_the_cpu_does);
    RUN(runs_groups_and_atomics_and_fuses_nothing);
    RUN(orders_streams_from_any_thread);
    RUN(reuses_a_buffer_only_after_its_work);
    RUN(reuses_pinned_memory_of_a_similar_size);
    RUN(keeps_to_its_memory);
    RUN(reports_a_wrong_text_or_device);
    RUN(ranks_divide_the_devices);
    return check_summary();
}

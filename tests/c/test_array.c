#include "array/array.h"
#include "base/interrupt.h"
#include "check.h"

static ts_array numbered_matrix(void)
{
    ts_array a;
    ts_error err;
    CHECK(ts_array_new(TS_F64, 2, (const int64_t[]){2, 3}, &a, &err) == TS_OK);
    double *values = ts_array_acquire(&a, TS_WRITE);
    for (int i = 0; i < 6; i++) values[i] = i + 0.5;
    return a;
}

static void contiguous_shares_storage_until_the_last_release(void)
{
    ts_array a = numbered_matrix(), same;
    ts_error err;
    const uint64_t freed = ts_array_bytes_freed();
    CHECK(ts_array_contiguous(&a, TS_F64, &same, &err) == TS_OK);
    CHECK(same.storage == a.storage);
    ts_array_release(&a);
    ts_array_release(&a);
    CHECK(ts_array_bytes_freed() == freed);
    ts_array_release(&same);
    CHECK(ts_array_bytes_freed() == freed + 6 * sizeof(double));
}

static void contiguous_packs_a_transpose(void)
{
    ts_array a = numbered_matrix(), packed;
    ts_error err;
    ts_array_transpose(&a);
    CHECK(ts_array_contiguous(&a, TS_F32, &packed, &err) == TS_OK);
    const float *values = ts_array_acquire(&packed, TS_READ);
    const double expected[] = {0.5, 2.5, 4.5, 1.5, 3.5, 5.5};
    for (int i = 0; i < 6; i++) CHECK_NEAR(expected[i], values[i], 0);
    ts_array_release(&packed);
    ts_array_release(&a);
}

static void a_failed_copy_holds_nothing(void)
{
    ts_array a = numbered_matrix(), copy;
    ts_error err;
    CHECK(ts_array_contiguous(&a, TS_I32, &copy, &err) == TS_INVALID);
    CHECK(copy.storage == NULL);
    ts_set_interrupted(true);
    CHECK(ts_array_contiguous(&a, TS_F32, &copy, &err) == TS_INTERRUPTED);
    ts_set_interrupted(false);
    ts_array_release(&a);
    CHECK(ts_array_bytes_freed() == ts_array_bytes_allocated());
}

int main(void)
{
    RUN(contiguous_shares_storage_until_the_last_release);
    RUN(contiguous_packs_a_transpose);
    RUN(a_failed_copy_holds_nothing);
    return check_summary();
}

/* What acquire does for a caller that has not prepared the array. */
#include <sys/resource.h>

#include "base/interrupt.h"
#include "check.h"
#include "parallel/elementwise.h"

static ts_array ones(int64_t count)
{
    ts_array a;
    ts_error err;
    CHECK(ts_array_new(TS_F64, 1, &count, &a, &err) == TS_OK);
    double *values = ts_array_acquire(&a, TS_WRITE);
    for (int64_t i = 0; i < count; i++) values[i] = 1;
    return a;
}

static ts_array doubled(const ts_array *a)
{
    const ts_operand operands[] = {{.array = a}, {.array = a}};
    ts_array sum;
    ts_error err;
    CHECK(ts_elementwise(ts_operation_of(TS_ADD), operands, NULL, &sum, &err) == TS_OK);
    CHECK(ts_array_is_pending(&sum));
    return sum;
}

static void a_write_evaluates_readers_even_during_an_interrupt(void)
{
    ts_array a = ones(100000), twice = doubled(&a);
    ts_set_interrupted(true);
    *(double *)ts_array_acquire(&a, TS_WRITE) = 7;
    CHECK(ts_interrupted());
    ts_set_interrupted(false);
    CHECK(*(const double *)ts_array_acquire(&twice, TS_READ) == 2);
    ts_array_release(&twice);
    ts_array_release(&a);
}

static void a_write_without_memory_leaves_readers_that_fail(void)
{
    ts_array a = ones(5000000), twice = doubled(&a), again = doubled(&twice);
    struct rlimit before;
    ts_error err;
    getrlimit(RLIMIT_DATA, &before);
    CHECK(setrlimit(RLIMIT_DATA, &(struct rlimit){1 << 20, before.rlim_max}) == 0);
    const ts_status refused = ts_array_prepare(&a, TS_WRITE, &err);
    const bool was_kept = ts_array_is_pending(&twice);
    *(double *)ts_array_acquire(&a, TS_WRITE) = 7;
    setrlimit(RLIMIT_DATA, &before);
    CHECK(refused == TS_NO_MEMORY && was_kept);
    CHECK(ts_array_prepare(&twice, TS_READ, &err) == TS_NO_MEMORY);
    CHECK(ts_array_prepare(&again, TS_READ, &err) == TS_NO_MEMORY);
    ts_array_release(&again);
    ts_array_release(&twice);
    ts_array_release(&a);
}

int main(void)
{
    RUN(a_write_evaluates_readers_even_during_an_interrupt);
    RUN(a_write_without_memory_leaves_readers_that_fail);
    return check_summary();
}

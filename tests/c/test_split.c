/* Split arrays as a solver in C uses them. #ranks */
#include "array/split.h"
#include "check.h"
#include "comm/comm.h"
#include "ranks.h"

enum { LENGTH = 7, HALO = 2 };

static ts_error error;

static ts_split new_ring(void)
{
    ts_split_form form = {TS_F64, 1, {LENGTH}, {HALO}, {true}, {0}};
    ts_split a = {0};
    CHECK(!ts_choose_home(NULL, false, true, &form.home, &error));
    CHECK(!ts_split_new(&form, NULL, &a, &error));
    return a;
}

static ts_planes my_planes(const ts_split *a)
{
    return ts_split_planes(a, ts_first_piece(&ts_split_form_of(a)->home));
}

/* Element i becomes scale * i. */
static void fill(const ts_split *a, double scale)
{
    ts_array piece;
    CHECK(!ts_split_piece(a, 0, &piece, &error));
    double *values = ts_array_acquire(&piece, TS_WRITE);
    for (int64_t i = 0; i < piece.shape[0]; i++)
        values[i] = scale * (double)(my_planes(a).begin + i);
    ts_array_release(&piece);
    ts_split_touch(a);
}

static void exchanges_once_for_each_write(void)
{
    ts_split a = new_ring();
    const ts_planes planes = my_planes(&a);
    for (int scale = 1; scale <= 2; scale++) {
        const int64_t before = ts_exchange_count();
        fill(&a, scale);
        CHECK(ts_split_is_stale(&a));
        CHECK(!ts_split_exchange(&a, &error) && !ts_split_is_stale(&a));
        CHECK(!ts_split_exchange(&a, &error) && ts_exchange_count() == before + 1);
        ts_array piece;
        CHECK(!ts_split_piece(&a, 0, &piece, &error));
        const double *values = ts_array_acquire(&piece, TS_READ);
        for (int64_t i = -HALO; piece.shape[0] && i < piece.shape[0] + HALO; i++)
            CHECK(values[i] == (double)(scale * ((planes.begin + i + LENGTH) % LENGTH)));
        ts_array_release(&piece);
    }
    ts_split_release(&a);
}

static void gathers_on_rank_0_alone(void)
{
    ts_split a = new_ring();
    fill(&a, 3);
    ts_array whole;
    CHECK(!ts_split_gather(&a, false, &whole, &error));
    CHECK((whole.storage != NULL) == (ts_rank() == 0));
    for (int i = 0; whole.storage && i < LENGTH; i++)
        CHECK(((const double *)ts_array_acquire(&whole, TS_READ))[i] == 3 * i);
    ts_array_release(&whole);
    ts_split_release(&a);
}

int main(void)
{
    join_job();
    RUN(exchanges_once_for_each_write);
    RUN(gathers_on_rank_0_alone);
    ts_finish_job();
    return check_summary();
}

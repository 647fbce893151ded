/* A target is a combination of the independent parts of itself and its ancestors in the chain. The
 * coefficients come from substituting backward, latest ancestor first, and the variance is the sum
 * of their squares. Adjacent targets have nearly the same ancestors, so TS_THIN go at once. */
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/threads.h"
#include "comm/comm.h"
#include "geo/vecchia_chain.h"

/* An ancestor that adds less than this to every target's deviation is not followed further. */
static const double NEGLIGIBLE = 1e-3;

typedef struct ancestry {
    const ts_chain *chain;
    const double *bounds; /* on each deviation, by place */
    int32_t *slots;       /* by place: 1 + where a waiting ancestor's coefficients are, or 0 */
    int32_t *heap;        /* of the waiting places, latest first */
    double *coefficients;
    int32_t waiting, used;
} ancestry;

static double *coefficients_of(ancestry *a, int32_t place)
{
    if (!a->slots[place]) {
        memset(a->coefficients + (int64_t)a->used * TS_THIN, 0, TS_THIN * sizeof(double));
        a->slots[place] = ++a->used;
        int32_t at = a->waiting++;
        for (; at > 0 && a->heap[(at - 1) / 2] < place; at = (at - 1) / 2)
            a->heap[at] = a->heap[(at - 1) / 2];
        a->heap[at] = place;
    }
    return a->coefficients + (int64_t)(a->slots[place] - 1) * TS_THIN;
}

static int32_t take_latest(ancestry *a, double *coefficients)
{
    const int32_t latest = a->heap[0], moved = a->heap[--a->waiting];
    int32_t at = 0;
    for (int32_t child; (child = 2 * at + 1) < a->waiting; at = child) {
        child += a->heap[child + 1] > a->heap[child];
        if (a->heap[child] <= moved) break;
        a->heap[at] = a->heap[child];
    }
    a->heap[at] = moved;
    memcpy(coefficients, coefficients_of(a, latest), TS_THIN * sizeof *coefficients);
    a->slots[latest] = 0;
    return latest;
}

static void sum_squares(ancestry *a, int64_t first, int64_t count, double *out)
{
    const ts_chain *c = a->chain;
    double sums[TS_THIN] = {0}, own[TS_THIN];
    a->used = 0;
    for (int64_t lane = 0; lane < count; lane++)
        coefficients_of(a, c->run.tree.members[first + lane].place)[lane] = 1;
    while (a->waiting) {
        const int32_t place = take_latest(a, own);
        const ts_link link = ts_chain_at(c, place);
        const double part = link.deviation, reach = a->bounds[place] / NEGLIGIBLE;
        bool matters = false;
        for (int lane = 0; lane < TS_THIN; lane++) {
            sums[lane] += own[lane] * own[lane] * (part * part);
            matters |= own[lane] * own[lane] * (reach * reach) > sums[lane];
        }
        for (int64_t i = 0; matters && i < link.count; i++) {
            const int32_t parent = ts_chain_place(c, link.neighbours[i]);
            if (parent < 0) continue;
            double *theirs = coefficients_of(a, parent);
            const double weight = link.weights[i];
#pragma omp simd
            for (int lane = 0; lane < TS_THIN; lane++) theirs[lane] += weight * own[lane];
        }
    }
    memcpy(out, sums, (size_t)count * sizeof *out);
}

static void bound_deviations(const ts_chain *c, double *bounds)
{
    for (int64_t place = 0; place < c->count; place++) {
        const ts_link link = ts_chain_at(c, place);
        double inherited = 0;
        for (int64_t i = 0; i < link.count; i++) {
            const int32_t parent = ts_chain_place(c, link.neighbours[i]);
            if (parent >= 0) inherited += fabs(link.weights[i]) * bounds[parent];
        }
        bounds[place] =
            fmin(hypot(inherited, link.deviation), sqrt(c->diagonal[c->observed + c->first]));
    }
}

ts_status ts_chain_variances(const ts_chain *chain, double *variances, ts_error *err)
{
    const int64_t count = chain->count;
    const ts_sets share = ts_share_sets(count, 1);
    const int threads = (int)ts_min(ts_thread_count(), count / 64 + 1);
    const char *what = "the predictions' variances";
    double *room = ts_allocate(count * (1 + threads * TS_THIN), sizeof *room, what, err);
    int32_t *lists =
        room ? ts_allocate_zeroed(2 * count * threads, sizeof *lists, what, err) : NULL;
    memset(variances, 0, (size_t)count * sizeof *variances);
    if (lists) {
        bound_deviations(chain, room);
#pragma omp parallel for schedule(dynamic, 8) num_threads(threads)
        for (int64_t first = share.first; first < share.end; first += TS_THIN) {
            const int64_t own = omp_get_thread_num() * count;
            ancestry a = {chain, room, lists + 2 * own, lists + 2 * own + count,
                          .coefficients = room + count + own * TS_THIN};
            if (!ts_interrupted())
                sum_squares(&a, first, ts_min(TS_THIN, share.end - first), variances + first);
        }
    }
    const ts_status status = ts_agree(lists ? ts_poll_interrupt(err) : TS_NO_MEMORY, err);
    free(room);
    free(lists);
    if (!status) ts_allreduce(variances, count, TS_F64, TS_BY_SUM);
    return status;
}

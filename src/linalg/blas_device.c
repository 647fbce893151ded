/* The routines of ts.blas on a device. */
#include <complex.h>

#include "linalg/blas_task.h"
#include "tile/device_tasks.h"

static const ts_blas_call *call_of(const ts_batch *batch)
{
    return batch->tasks[0]->context;
}

static ts_blocks operand(ts_batch *batch, int number)
{
    return ts_batch_tiles(batch, ts_blas_use(batch->tasks[0], number));
}

static ts_status queue_gemm(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_blas_call *call = call_of(batch);
    const ts_blocks a = operand(batch, 0), b = operand(batch, 1), c = operand(batch, 2);
    ts_blocks_gemm(batch, ts_op_letter(call->how.op), ts_op_letter(call->op_b), call->alpha, &a, &b,
                   call->beta, &c);
    return batch->status;
}

static ts_status queue_update(ts_batch *batch, ts_error *err)
{
    const ts_blas_call *call = call_of(batch);
    const ts_blocks a = operand(batch, 0), c = operand(batch, 1);
    for (int t = 0; t < batch->count && !batch->status; t++) {
        const ts_device_rank_update update = {c.dtype,
                                              call->how.upper ? 'U' : 'L',
                                              call->how.op ? 'C' : 'N',
                                              c.rows,
                                              call->how.op ? a.rows : a.columns,
                                              creal(call->alpha),
                                              creal(call->beta),
                                              ts_blocks_at(&a, t),
                                              ts_blocks_at(&c, t)};
        batch->status = ts_device_syrk(batch->stream, &update, err);
    }
    return batch->status;
}

/* The libraries' update of complex matrices is the Hermitian one. */
static int64_t plan_syrk(const ts_task *task, const ts_device *device)
{
    const bool is_complex = ts_is_complex(ts_task_block(task, 0)->dtype);
    return is_complex ? TS_ON_THE_CPU : ts_tile_types(task, device);
}

static ts_status queue_trsm(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_blocks a = operand(batch, 0), b = operand(batch, 1);
    ts_blocks_triangular(batch, call_of(batch)->how, true, call_of(batch)->alpha, &a, &b);
    return batch->status;
}

static ts_status queue_trmm(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_blocks a = operand(batch, 0), b = operand(batch, 1);
    ts_blocks_triangular(batch, call_of(batch)->how, false, call_of(batch)->alpha, &a, &b);
    return batch->status;
}

static int64_t plan_potrf(const ts_task *task, const ts_device *device)
{
    const ts_blas_call *call = task->context;
    return call->how.upper ? TS_ON_THE_CPU : ts_tile_types(task, device);
}

/* The results are LAPACK's `info` for each task. */
static ts_status queue_potrf(ts_batch *batch, ts_error *err)
{
    const ts_blocks a = operand(batch, 0);
    const int64_t each = sizeof(int32_t);
    const ts_place infos = ts_batch_room(batch, batch->count * each);
    for (int t = 0; t < batch->count && !batch->status; t++)
        batch->status = ts_device_potrf(batch->stream, a.dtype, a.rows, ts_blocks_at(&a, t),
                                        (ts_place){infos.buffer, infos.offset + t * each}, err);
    ts_batch_receive(batch, infos, batch->count * each);
    return batch->status;
}

static ts_status finish_potrf(const ts_batch *batch, ts_error *err)
{
    const int32_t *infos = batch->results;
    for (int t = 0; t < batch->count; t++)
        if (infos[t])
            return ts_blas_blame(call_of(batch), ts_blas_bad_pivot(infos[t] - 1, err), err);
    return TS_OK;
}

const ts_device_body ts_device_blas_gemm = {queue_gemm, .plan = ts_tile_types};
const ts_device_body ts_device_blas_syrk = {queue_update, .plan = plan_syrk};
const ts_device_body ts_device_blas_herk = {queue_update, .plan = ts_tile_types};
const ts_device_body ts_device_blas_trsm = {queue_trsm, ts_tile_types, .critical = true};
const ts_device_body ts_device_blas_trmm = {queue_trmm, .plan = ts_tile_types};
const ts_device_body ts_device_blas_potrf = {queue_potrf, plan_potrf, .critical = true,
                                             .finish = finish_potrf};

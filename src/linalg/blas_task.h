/* The routines of ts.blas: BLAS and LAPACK on views, in place, each as one recorded task. */
#ifndef TS_BLAS_TASK_H
#define TS_BLAS_TASK_H
#include "linalg/recording.h"
#include "task/device.h"
#include "tile/tasks.h"

enum { TS_MOST_BLAS_OPERANDS = 4, TS_BLAS_ROUTINES = 12 };

/* The options that a routine takes. */
typedef enum ts_blas_kind {
    TS_TAKES_NOTHING,
    TS_TAKES_TRIANGLE,
    TS_GENERAL_PRODUCT,
    TS_RANK_UPDATE,
    TS_TRIANGULAR_PRODUCT,
    TS_REFLECTION
} ts_blas_kind;

typedef struct ts_blas_call {
    const struct ts_blas_routine *routine;
    ts_number alpha, beta;
    ts_triangle how; /* its `op` is A's */
    ts_op op_b;
    ts_origin origin;
} ts_blas_call;

typedef struct ts_blas_routine {
    const char *name;
    const char *operands; /* a letter for each: a capital if it is written, and 'p' for pivots */
    ts_blas_kind kind;
    bool critical; /* it belongs to a panel, for which a factorization's next step waits */

    /* NULL, or what the shapes lack. */
    const char *(*check)(const ts_blas_call *call, const ts_block *blocks);
    ts_status (*run)(const ts_blas_call *call, ts_tile *const *tiles, ts_worker *worker,
                     ts_error *err);
    const ts_device_body *on_device;
} ts_blas_routine;

extern const ts_blas_routine ts_blas_routines[TS_BLAS_ROUTINES];

/* An operand's access is what the script declared, or 0. */
ts_status ts_record_blas(const ts_blas_call *call, const ts_task_operand *operands, ts_error *err);

/* For the routines' bodies. A task's `row` has two bits for each operand: the number of its use. */
static inline int ts_blas_use(const ts_task *task, int operand)
{
    return (int)(task->row >> 2 * operand & 3);
}

/* Puts the call's line and routine before the message, unless the status is TS_OK. */
ts_status ts_blas_blame(const ts_blas_call *call, ts_status status, ts_error *err);
ts_status ts_blas_bad_pivot(int64_t row, ts_error *err);

extern const ts_device_body ts_device_blas_gemm, ts_device_blas_syrk, ts_device_blas_herk,
    ts_device_blas_trsm, ts_device_blas_trmm, ts_device_blas_potrf;
#endif

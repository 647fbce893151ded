/* What we use of NCCL, and of RCCL, which has the same names. tests/vendor checks it. */
#ifndef TS_COMM_NCCL_API_H
#define TS_COMM_NCCL_API_H
#include <stddef.h>

typedef struct ts_nccl_id {
    char bytes[128];
} ts_nccl_id;

#define TS_NCCL_TYPES(X)                                                                           \
    X(ncclResult_t, int)                                                                           \
    X(ncclDataType_t, int)                                                                         \
    X(ncclRedOp_t, int) X(ncclComm_t, void *) X(cudaStream_t, void *) X(ncclUniqueId, ts_nccl_id)
#define TS_NCCL_CONSTANTS(X) X(ncclSuccess, 0) X(ncclFloat64, 8) X(ncclSum, 0)
#define TS_NCCL_FUNCTIONS(X)                                                                       \
    X(ncclResult_t, ncclGetUniqueId, ncclUniqueId *)                                               \
    X(ncclResult_t, ncclCommInitRank, ncclComm_t *, int, ncclUniqueId, int)                        \
    X(ncclResult_t, ncclAllReduce, const void *, void *, size_t, ncclDataType_t, ncclRedOp_t,      \
      ncclComm_t, cudaStream_t)                                                                    \
    X(const char *, ncclGetErrorString, ncclResult_t)
#endif

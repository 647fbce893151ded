/* What we use of CUDA's and HIP's libraries. A line gives our name, then CUDA's and HIP's; one that
 * is left empty has no counterpart. Tests hold each list against the real headers, with
 * TS_VENDOR_HEADERS defined. */
#ifndef TS_DEVICE_GPU_API_H
#define TS_DEVICE_GPU_API_H
#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
/* clang-format off */
#define TS_GPU_DRIVER_TYPES(X) \
    X(gpu_result, int, CUresult, hipError_t) \
    X(gpu_address, void *, CUdeviceptr, hipDeviceptr_t) \
    X(gpu_context, void *, CUcontext, hipCtx_t) \
    X(gpu_stream, void *, CUstream, hipStream_t) \
    X(gpu_event, void *, CUevent, hipEvent_t) \
    X(gpu_module, void *, CUmodule, hipModule_t) \
    X(gpu_function, void *, CUfunction, hipFunction_t) \
    X(gpu_attribute, int, CUdevice_attribute, hipDeviceAttribute_t) \
    X(gpu_function_attribute, int, CUfunction_attribute, hipFunction_attribute) \
    X(gpu_direction, int, CUmemorytype, hipMemcpyKind) \
    X(gpu_runs, ts_cuda_runs, CUDA_MEMCPY2D, hip_Memcpy2D) \
    X(rtc_result, int, nvrtcResult, hiprtcResult) \
    X(rtc_program, void *, nvrtcProgram, hiprtcProgram)

#define TS_GPU_DRIVER_CONSTANTS(X) \
    X(out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 2, hipErrorOutOfMemory, 2) \
    X(not_ready, CUDA_ERROR_NOT_READY, 600, hipErrorNotReady, 600) \
    X(largest_group, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1, hipDeviceAttributeMaxThreadsPerBlock, 56) \
    X(local_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8, hipDeviceAttributeMaxSharedMemoryPerBlock, 74) \
    X(units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16, hipDeviceAttributeMultiprocessorCount, 63) \
    X(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75, hipDeviceAttributeComputeCapabilityMajor, 23) \
    X(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76, hipDeviceAttributeComputeCapabilityMinor, 61) \
    X(kernel_group, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0) \
    X(portable, CU_MEMHOSTALLOC_PORTABLE, 1, hipHostMallocPortable, 1) \
    X(mapped, CU_MEMHOSTALLOC_DEVICEMAP, 2, hipHostMallocMapped, 2) \
    X(non_blocking, CU_STREAM_NON_BLOCKING, 1, hipStreamNonBlocking, 1) \
    X(untimed, CU_EVENT_DISABLE_TIMING, 2, hipEventDisableTiming, 2) \
    X(by_address, CU_MEMORYTYPE_UNIFIED, 4, hipMemcpyDefault, 4) \
    X(from_host, CU_MEMORYTYPE_HOST, 1, hipMemcpyHostToDevice, 1)

#define TS_GPU_DRIVER_FUNCTIONS(X) \
    X(gpu_result, init, cuInit, hipInit, unsigned) \
    X(gpu_result, version, cuDriverGetVersion, , int *) \
    X(gpu_result, count, cuDeviceGetCount, hipGetDeviceCount, int *) \
    X(gpu_result, get, cuDeviceGet, hipDeviceGet, int *, int) \
    X(gpu_result, name, cuDeviceGetName, hipDeviceGetName, char *, int, int) \
    X(gpu_result, total_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, size_t *, int) \
    X(gpu_result, attribute, cuDeviceGetAttribute, hipDeviceGetAttribute, int *, gpu_attribute, int) \
    X(gpu_result, reaches, cuDeviceCanAccessPeer, hipDeviceCanAccessPeer, int *, int, int) \
    X(gpu_result, retain_context, cuDevicePrimaryCtxRetain, , gpu_context *, int) \
    X(gpu_result, set_context, cuCtxSetCurrent, , gpu_context) \
    X(gpu_result, set_device, , hipSetDevice, int) \
    X(gpu_result, reach_context, cuCtxEnablePeerAccess, , gpu_context, unsigned) \
    X(gpu_result, reach_device, , hipDeviceEnablePeerAccess, int, unsigned) \
    X(gpu_result, write_message, cuGetErrorString, , gpu_result, const char **) \
    X(const char *, message, , hipGetErrorString, gpu_result) \
    X(gpu_result, memory, cuMemGetInfo_v2, hipMemGetInfo, size_t *, size_t *) \
    X(gpu_result, allocate, cuMemAlloc_v2, hipMalloc, gpu_address *, size_t) \
    X(gpu_result, release, cuMemFree_v2, hipFree, gpu_address) \
    X(gpu_result, pin, cuMemHostAlloc, hipHostMalloc, void **, size_t, unsigned) \
    X(gpu_result, unpin, cuMemFreeHost, hipHostFree, void *) \
    X(gpu_result, priorities, cuCtxGetStreamPriorityRange, hipDeviceGetStreamPriorityRange, int *, int *) \
    X(gpu_result, stream_new, cuStreamCreateWithPriority, hipStreamCreateWithPriority, gpu_stream *, unsigned, int) \
    X(gpu_result, stream_free, cuStreamDestroy_v2, hipStreamDestroy, gpu_stream) \
    X(gpu_result, stream_wait, cuStreamSynchronize, hipStreamSynchronize, gpu_stream) \
    X(gpu_result, follow, cuStreamWaitEvent, hipStreamWaitEvent, gpu_stream, gpu_event, unsigned) \
    X(gpu_result, event_new, cuEventCreate, hipEventCreateWithFlags, gpu_event *, unsigned) \
    X(gpu_result, record, cuEventRecord, hipEventRecord, gpu_event, gpu_stream) \
    X(gpu_result, test, cuEventQuery, hipEventQuery, gpu_event) \
    X(gpu_result, wait, cuEventSynchronize, hipEventSynchronize, gpu_event) \
    X(gpu_result, event_free, cuEventDestroy_v2, hipEventDestroy, gpu_event) \
    X(gpu_result, copy, cuMemcpyAsync, , gpu_address, gpu_address, size_t, gpu_stream) \
    X(gpu_result, copy_runs, cuMemcpy2DAsync_v2, , const gpu_runs *, gpu_stream) \
    X(gpu_result, directed_copy, , hipMemcpyAsync, void *, const void *, size_t, gpu_direction, gpu_stream) \
    X(gpu_result, directed_runs, , hipMemcpy2DAsync, void *, size_t, const void *, size_t, size_t, size_t, \
      gpu_direction, gpu_stream) \
    X(gpu_result, fill, cuMemsetD8Async, hipMemsetD8Async, gpu_address, unsigned char, size_t, gpu_stream) \
    X(gpu_result, load, cuModuleLoadData, hipModuleLoadData, gpu_module *, const void *) \
    X(gpu_result, find, cuModuleGetFunction, hipModuleGetFunction, gpu_function *, gpu_module, const char *) \
    X(gpu_result, function_attribute, cuFuncGetAttribute, hipFuncGetAttribute, int *, gpu_function_attribute, \
      gpu_function) \
    X(gpu_result, launch, cuLaunchKernel, hipModuleLaunchKernel, gpu_function, unsigned, unsigned, unsigned, \
      unsigned, unsigned, unsigned, unsigned, gpu_stream, void **, void **)

#define TS_GPU_COMPILER_FUNCTIONS(X) \
    X(rtc_result, version, nvrtcVersion, hiprtcVersion, int *, int *) \
    X(rtc_result, create, nvrtcCreateProgram, hiprtcCreateProgram, rtc_program *, const char *, const char *, int, \
      rtc_texts, rtc_texts) \
    X(rtc_result, compile, nvrtcCompileProgram, hiprtcCompileProgram, rtc_program, int, rtc_texts) \
    X(rtc_result, log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, rtc_program, size_t *) \
    X(rtc_result, log, nvrtcGetProgramLog, hiprtcGetProgramLog, rtc_program, char *) \
    X(rtc_result, code_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, rtc_program, size_t *) \
    X(rtc_result, code, nvrtcGetCUBIN, hiprtcGetCode, rtc_program, char *) \
    X(rtc_result, destroy, nvrtcDestroyProgram, hiprtcDestroyProgram, rtc_program *)

/* An element is void to us, so that the four forms of a routine have one type. */
#define TS_GPU_ELEMENT_TYPES(X) \
    X(gpu_f64, void, double, double) X(gpu_f32, void, float, float) \
    X(gpu_c128, void, cuDoubleComplex, hipDoubleComplex) X(gpu_c64, void, cuComplex, hipFloatComplex)

#define TS_GPU_LIBRARY_TYPES(X) \
    X(blas_result, int, cublasStatus_t, hipblasStatus_t) \
    X(blas_handle, void *, cublasHandle_t, hipblasHandle_t) \
    X(blas_op, int, cublasOperation_t, hipblasOperation_t) \
    X(blas_uplo, int, cublasFillMode_t, hipblasFillMode_t) \
    X(blas_side, int, cublasSideMode_t, hipblasSideMode_t) \
    X(blas_diagonal, int, cublasDiagType_t, hipblasDiagType_t) \
    X(blas_type, int, cudaDataType, hipDataType) \
    X(blas_sums, int, cublasComputeType_t, hipblasComputeType_t) \
    X(blas_algorithm, int, cublasGemmAlgo_t, hipblasGemmAlgo_t) \
    X(solver_result, int, cusolverStatus_t, hipsolverStatus_t) \
    X(solver_handle, void *, cusolverDnHandle_t, hipsolverHandle_t) \
    X(solver_options, void *, cusolverDnParams_t, void *) \
    X(fft_result, int, cufftResult, hipfftResult) \
    X(fft_type, int, cufftType, hipfftType)

/* CUDA's plan is an int, and HIP's a pointer: on a little-endian machine one word serves both. */
#define TS_GPU_WIDENED_TYPES(X) X(fft_plan, uintptr_t, cufftHandle, hipfftHandle)

#define TS_GPU_LIBRARY_CONSTANTS(X) \
    X(blas_no_memory, CUBLAS_STATUS_ALLOC_FAILED, 3, HIPBLAS_STATUS_ALLOC_FAILED, 2) \
    X(solver_no_memory, CUSOLVER_STATUS_ALLOC_FAILED, 2, HIPSOLVER_STATUS_ALLOC_FAILED, 2) \
    X(fft_no_memory, CUFFT_ALLOC_FAILED, 2, HIPFFT_ALLOC_FAILED, 2) \
    X(plain, CUBLAS_OP_N, 0, HIPBLAS_OP_N, 111) \
    X(transposed, CUBLAS_OP_T, 1, HIPBLAS_OP_T, 112) \
    X(adjoint, CUBLAS_OP_C, 2, HIPBLAS_OP_C, 113) \
    X(lower, CUBLAS_FILL_MODE_LOWER, 0, HIPBLAS_FILL_MODE_LOWER, 122) \
    X(upper, CUBLAS_FILL_MODE_UPPER, 1, HIPBLAS_FILL_MODE_UPPER, 121) \
    X(left, CUBLAS_SIDE_LEFT, 0, HIPBLAS_SIDE_LEFT, 141) \
    X(right, CUBLAS_SIDE_RIGHT, 1, HIPBLAS_SIDE_RIGHT, 142) \
    X(non_unit, CUBLAS_DIAG_NON_UNIT, 0, HIPBLAS_DIAG_NON_UNIT, 131) \
    X(unit, CUBLAS_DIAG_UNIT, 1, HIPBLAS_DIAG_UNIT, 132) \
    X(f64, CUDA_R_64F, 1, HIP_R_64F, 1) \
    X(f32, CUDA_R_32F, 0, HIP_R_32F, 0) \
    X(f16, CUDA_R_16F, 2, HIP_R_16F, 2) \
    X(bf16, CUDA_R_16BF, 14, HIP_R_16BF, 14) \
    X(c128, CUDA_C_64F, 5, HIP_C_64F, 5) \
    X(c64, CUDA_C_32F, 4, HIP_C_32F, 4) \
    X(f64_sums, CUBLAS_COMPUTE_64F, 70, HIPBLAS_COMPUTE_64F, 7) \
    X(f32_sums, CUBLAS_COMPUTE_32F, 68, HIPBLAS_COMPUTE_32F, 2) \
    X(any_algorithm, CUBLAS_GEMM_DEFAULT, -1, HIPBLAS_GEMM_DEFAULT, 160) \
    X(fft_c128, CUFFT_Z2Z, 0x69, HIPFFT_Z2Z, 0x69) \
    X(fft_c64, CUFFT_C2C, 0x29, HIPFFT_C2C, 0x29) \
    X(forward, CUFFT_FORWARD, -1, HIPFFT_FORWARD, -1) \
    X(backward, CUFFT_INVERSE, 1, HIPFFT_BACKWARD, 1)

#define TS_GPU_GEMM(input, output) \
    blas_handle, blas_op, blas_op, int, int, int, const void *, input, blas_type, int, input, blas_type, int, \
    const void *, output, blas_type, int
#define TS_GPU_TRIANGULAR(element) \
    blas_handle, blas_side, blas_uplo, blas_op, blas_diagonal, int, int, const element *, const element *, int
#define TS_GPU_BLAS_OF(X, letter, element, real, syrk) \
    X(blas_result, syrk_##element, cublas##letter##syrk##_v2, hipblas##letter##syrk, blas_handle, blas_uplo, \
      blas_op, int, int, const real *, const element *, int, const real *, element *, int) \
    X(blas_result, trsm_##element, cublas##letter##trsm_v2, hipblas##letter##trsm, TS_GPU_TRIANGULAR(element), \
      element *, int) \
    X(blas_result, trmm_##element, cublas##letter##trmm_v2, hipblas##letter##trmm, TS_GPU_TRIANGULAR(element), \
      const element *, int, element *, int)
#define TS_GPU_BLAS_FUNCTIONS(X) \
    X(blas_result, create, cublasCreate_v2, hipblasCreate, blas_handle *) \
    X(blas_result, destroy, cublasDestroy_v2, hipblasDestroy, blas_handle) \
    X(blas_result, set_stream, cublasSetStream_v2, hipblasSetStream, blas_handle, gpu_stream) \
    X(blas_result, gemm, cublasGemmEx, hipblasGemmEx, TS_GPU_GEMM(const void *, void *), blas_sums, \
      blas_algorithm) \
    X(blas_result, gemm_batch, cublasGemmBatchedEx, hipblasGemmBatchedEx, TS_GPU_GEMM(blas_inputs, blas_outputs), \
      int, blas_sums, blas_algorithm) \
    TS_GPU_BLAS_OF(X, D, gpu_f64, gpu_f64, syrk) TS_GPU_BLAS_OF(X, S, gpu_f32, gpu_f32, syrk) \
    TS_GPU_BLAS_OF(X, Z, gpu_c128, gpu_f64, herk) TS_GPU_BLAS_OF(X, C, gpu_c64, gpu_f32, herk)

#define TS_GPU_SOLVER_OF(X, letter, element) \
    X(solver_result, room_##element, cusolverDn##letter##potrf_bufferSize, hipsolverDn##letter##potrf_bufferSize, \
      solver_handle, blas_uplo, int, element *, int, int *) \
    X(solver_result, potrf_##element, cusolverDn##letter##potrf, hipsolverDn##letter##potrf, solver_handle, \
      blas_uplo, int, element *, int, element *, int, int *)
#define TS_GPU_POTRF_64(matrix) \
    solver_handle, solver_options, blas_uplo, int64_t, blas_type, matrix, int64_t, blas_type
#define TS_GPU_SOLVER_FUNCTIONS(X) \
    X(solver_result, create, cusolverDnCreate, hipsolverDnCreate, solver_handle *) \
    X(solver_result, destroy, cusolverDnDestroy, hipsolverDnDestroy, solver_handle) \
    X(solver_result, set_stream, cusolverDnSetStream, hipsolverDnSetStream, solver_handle, gpu_stream) \
    X(solver_result, options_new, cusolverDnCreateParams, , solver_options *) \
    X(solver_result, options_free, cusolverDnDestroyParams, , solver_options) \
    X(solver_result, room_64, cusolverDnXpotrf_bufferSize, , TS_GPU_POTRF_64(const void *), size_t *, size_t *) \
    X(solver_result, potrf_64, cusolverDnXpotrf, , TS_GPU_POTRF_64(void *), void *, size_t, void *, size_t, int *) \
    TS_GPU_SOLVER_OF(X, D, gpu_f64) TS_GPU_SOLVER_OF(X, S, gpu_f32) \
    TS_GPU_SOLVER_OF(X, Z, gpu_c128) TS_GPU_SOLVER_OF(X, C, gpu_c64)

#define TS_GPU_FFT_FUNCTIONS(X) \
    X(fft_result, plan, cufftPlanMany, hipfftPlanMany, fft_plan *, int, int *, int *, int, int, int *, int, int, \
      fft_type, int) \
    X(fft_result, destroy, cufftDestroy, hipfftDestroy, fft_plan) \
    X(fft_result, set_stream, cufftSetStream, hipfftSetStream, fft_plan, gpu_stream) \
    X(fft_result, run_c128, cufftExecZ2Z, hipfftExecZ2Z, fft_plan, gpu_c128 *, gpu_c128 *, int) \
    X(fft_result, run_c64, cufftExecC2C, hipfftExecC2C, fft_plan, gpu_c64 *, gpu_c64 *, int)
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

/* CUDA_MEMCPY2D. */
typedef struct ts_cuda_end {
    size_t x, y;
    int memory;
    void *host, *address, *array;
    size_t pitch;
} ts_cuda_end;
typedef struct ts_cuda_runs {
    ts_cuda_end from, to;
    size_t width, runs;
} ts_cuda_runs;

#ifndef TS_VENDOR_HEADERS
#define TS_GPU_TYPE(name, type, cuda, hip) typedef type name;
TS_GPU_DRIVER_TYPES(TS_GPU_TYPE)
TS_GPU_ELEMENT_TYPES(TS_GPU_TYPE)
TS_GPU_LIBRARY_TYPES(TS_GPU_TYPE)
TS_GPU_WIDENED_TYPES(TS_GPU_TYPE)
/* The vendors' versions differ only in what is const. */
typedef const char *const *rtc_texts;
typedef const void *const *blas_inputs;
typedef void *const *blas_outputs;

#define TS_GPU_FIELD(name, ...) int name;
#define TS_GPU_MEMBER(result, name, cuda, hip, ...) result (*name)(__VA_ARGS__);
#define TS_CUDA_VALUE(name, cuda, cuda_value, hip, hip_value) cuda_value,
#define TS_HIP_VALUE(name, cuda, cuda_value, hip, hip_value) hip_value,
#define TS_CUDA_NAME(result, name, cuda, hip, ...) #cuda,
#define TS_HIP_NAME(result, name, cuda, hip, ...) #hip,

/* These fill arrays that TS_CUDA and TS_HIP index. */
#define TS_GPU_VALUES(LIST)                                                                        \
    {                                                                                              \
        {LIST(TS_CUDA_VALUE)},                                                                     \
        {                                                                                          \
            LIST(TS_HIP_VALUE)                                                                     \
        }                                                                                          \
    }
#define TS_CUDA_LIBRARY(LIST, table)                                                               \
    .home = "CUDA_HOME", .usual = "/usr/local/cuda", .why_older = &ts_why_cuda_12,                 \
    .functions = &(table)[TS_CUDA], .names = ((const char *const[]){LIST(TS_CUDA_NAME) NULL})
#define TS_HIP_LIBRARY(LIST, table)                                                                \
    .home = "ROCM_PATH", .usual = "/opt/rocm", .functions = &(table)[TS_HIP],                      \
    .names = ((const char *const[]){LIST(TS_HIP_NAME) NULL})
#endif
#endif

/* What we use of OpenCL 1.2 and CLBlast, under their own names. A test holds each list against the
 * real headers, with TS_VENDOR_HEADERS defined. */
#ifndef TS_DEVICE_OPENCL_API_H
#define TS_DEVICE_OPENCL_API_H
#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#define TS_OPENCL_TYPES(X) \
    X(cl_int, int32_t) X(cl_uint, uint32_t) X(cl_ulong, uint64_t) X(cl_context_properties, intptr_t) \
    X(cl_platform_id, void *) X(cl_device_id, void *) X(cl_context, void *) \
    X(cl_command_queue, void *) X(cl_mem, void *) X(cl_event, void *) X(cl_program, void *) \
    X(cl_kernel, void *)
#define TS_CLBLAST_TYPES(X) \
    X(CLBlastStatusCode, int) X(CLBlastLayout, unsigned) \
    X(CLBlastTranspose, unsigned) X(cl_double2, ts_double_pair) X(cl_float2, ts_float_pair)

#define TS_OPENCL_CONSTANTS(X) \
    X(CL_COMPLETE, 0) X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) X(CL_OUT_OF_RESOURCES, -5) \
    X(CL_OUT_OF_HOST_MEMORY, -6) X(CL_BUILD_PROGRAM_FAILURE, -11) X(CL_INVALID_BUFFER_SIZE, -61) \
    X(CL_DEVICE_TYPE_CPU, 2) X(CL_DEVICE_TYPE_GPU, 4) X(CL_DEVICE_TYPE_ACCELERATOR, 8) \
    X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002) X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
    X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) X(CL_DEVICE_SINGLE_FP_CONFIG, 0x101B) \
    X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F) X(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023) \
    X(CL_DEVICE_NAME, 0x102B) X(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032) \
    X(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128) X(CL_CONTEXT_PLATFORM, 0x1084) \
    X(CL_MEM_READ_WRITE, 1) X(CL_MEM_ALLOC_HOST_PTR, 16) X(CL_MAP_READ, 1) X(CL_MAP_WRITE, 2) \
    X(CL_PROGRAM_BUILD_LOG, 0x1183) X(CL_KERNEL_WORK_GROUP_SIZE, 0x11B0) \
    X(CL_KERNEL_LOCAL_MEM_SIZE, 0x11B2) X(CL_EVENT_COMMAND_EXECUTION_STATUS, 0x11D3)
#define TS_CLBLAST_CONSTANTS(X) \
    X(CLBlastLayoutColMajor, 102) X(CLBlastTransposeNo, 111) X(CLBlastTransposeYes, 112) \
    X(CLBlastTransposeConjugate, 113)

#define TS_CL_ORDER cl_uint, const cl_event *, cl_event *
#define TS_CL_ANSWER size_t, void *, size_t *
#define TS_CL_BLOCK const size_t *, const size_t *, const size_t *, size_t, size_t, size_t, size_t

#define TS_OPENCL_FUNCTIONS(X) \
    X(cl_int, clGetPlatformIDs, cl_uint, cl_platform_id *, cl_uint *) \
    X(cl_int, clGetDeviceIDs, cl_platform_id, cl_ulong, cl_uint, cl_device_id *, cl_uint *) \
    X(cl_int, clGetDeviceInfo, cl_device_id, cl_uint, TS_CL_ANSWER) \
    X(cl_context, clCreateContext, const cl_context_properties *, cl_uint, const cl_device_id *, \
      void (*)(const char *, const void *, size_t, void *), void *, cl_int *) \
    X(cl_command_queue, clCreateCommandQueue, cl_context, cl_device_id, cl_ulong, cl_int *) \
    X(cl_int, clReleaseCommandQueue, cl_command_queue) \
    X(cl_int, clFlush, cl_command_queue) \
    X(cl_int, clFinish, cl_command_queue) \
    X(cl_mem, clCreateBuffer, cl_context, cl_ulong, size_t, void *, cl_int *) \
    X(cl_int, clReleaseMemObject, cl_mem) \
    X(void *, clEnqueueMapBuffer, cl_command_queue, cl_mem, cl_uint, cl_ulong, size_t, size_t, \
      TS_CL_ORDER, cl_int *) \
    X(cl_int, clEnqueueUnmapMemObject, cl_command_queue, cl_mem, void *, TS_CL_ORDER) \
    X(cl_int, clEnqueueMarkerWithWaitList, cl_command_queue, TS_CL_ORDER) \
    X(cl_int, clEnqueueBarrierWithWaitList, cl_command_queue, TS_CL_ORDER) \
    X(cl_int, clGetEventInfo, cl_event, cl_uint, TS_CL_ANSWER) \
    X(cl_int, clWaitForEvents, cl_uint, const cl_event *) \
    X(cl_int, clReleaseEvent, cl_event) \
    X(cl_int, clEnqueueReadBuffer, cl_command_queue, cl_mem, cl_uint, size_t, size_t, void *, \
      TS_CL_ORDER) \
    X(cl_int, clEnqueueWriteBuffer, cl_command_queue, cl_mem, cl_uint, size_t, size_t, \
      const void *, TS_CL_ORDER) \
    X(cl_int, clEnqueueCopyBuffer, cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, \
      TS_CL_ORDER) \
    X(cl_int, clEnqueueReadBufferRect, cl_command_queue, cl_mem, cl_uint, TS_CL_BLOCK, void *, \
      TS_CL_ORDER) \
    X(cl_int, clEnqueueWriteBufferRect, cl_command_queue, cl_mem, cl_uint, TS_CL_BLOCK, \
      const void *, TS_CL_ORDER) \
    X(cl_int, clEnqueueCopyBufferRect, cl_command_queue, cl_mem, cl_mem, TS_CL_BLOCK, TS_CL_ORDER) \
    X(cl_int, clEnqueueFillBuffer, cl_command_queue, cl_mem, const void *, size_t, size_t, size_t, \
      TS_CL_ORDER) \
    X(cl_program, clCreateProgramWithSource, cl_context, cl_uint, const char **, const size_t *, \
      cl_int *) \
    X(cl_int, clBuildProgram, cl_program, cl_uint, const cl_device_id *, const char *, \
      void (*)(cl_program, void *), void *) \
    X(cl_int, clGetProgramBuildInfo, cl_program, cl_device_id, cl_uint, TS_CL_ANSWER) \
    X(cl_int, clReleaseProgram, cl_program) \
    X(cl_kernel, clCreateKernel, cl_program, const char *, cl_int *) \
    X(cl_int, clReleaseKernel, cl_kernel) \
    X(cl_int, clGetKernelWorkGroupInfo, cl_kernel, cl_device_id, cl_uint, TS_CL_ANSWER) \
    X(cl_int, clSetKernelArg, cl_kernel, cl_uint, size_t, const void *) \
    X(cl_int, clEnqueueNDRangeKernel, cl_command_queue, cl_kernel, cl_uint, const size_t *, \
      const size_t *, const size_t *, TS_CL_ORDER)

#define TS_CLBLAST_GEMM(X, name, scalar) \
    X(CLBlastStatusCode, name, CLBlastLayout, CLBlastTranspose, CLBlastTranspose, size_t, size_t, \
      size_t, scalar, cl_mem, size_t, size_t, cl_mem, size_t, size_t, scalar, cl_mem, size_t, \
      size_t, cl_command_queue *, cl_event *)
#define TS_CLBLAST_FUNCTIONS(X) \
    TS_CLBLAST_GEMM(X, CLBlastDgemm, double) TS_CLBLAST_GEMM(X, CLBlastSgemm, float) \
    TS_CLBLAST_GEMM(X, CLBlastZgemm, cl_double2) TS_CLBLAST_GEMM(X, CLBlastCgemm, cl_float2)
/* clang-format on */

/* These are passed by value, in registers that follow from their members. */
typedef union ts_double_pair {
    _Alignas(16) double s[2];
    double vector __attribute__((vector_size(16)));
} ts_double_pair;
typedef union ts_float_pair {
    _Alignas(8) float s[2];
    float vector __attribute__((vector_size(8)));
} ts_float_pair;

#ifndef TS_VENDOR_HEADERS
#define TS_CL_TYPE(name, type) typedef type name;
#define TS_CL_CONSTANT(name, value) name = (value),
#define TS_CL_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
#define TS_CL_NAME(result, name, ...) #name,
TS_OPENCL_TYPES(TS_CL_TYPE)
TS_CLBLAST_TYPES(TS_CL_TYPE)
enum { TS_OPENCL_CONSTANTS(TS_CL_CONSTANT) TS_CLBLAST_CONSTANTS(TS_CL_CONSTANT) };
#endif
#endif

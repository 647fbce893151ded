/* NVRTC and hipRTC. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "device/gpu.h"
#include "device/gpu_api.h"
#include "device/symbols.h"

static struct compiler {
    TS_GPU_COMPILER_FUNCTIONS(TS_GPU_MEMBER)
} compilers[2];

static ts_vendor_library libraries[2] = {
    {.what = "NVRTC, of the CUDA toolkit,",
     .files = {"libnvrtc.so.13", "libnvrtc.so.12"},
     TS_CUDA_LIBRARY(TS_GPU_COMPILER_FUNCTIONS, compilers)},
    {.what = "hipRTC, of ROCm,",
     .files = {"libhiprtc.so.7", "libhiprtc.so.6", "libamdhip64.so.5"},
     TS_HIP_LIBRARY(TS_GPU_COMPILER_FUNCTIONS, compilers)}};

/* NVRTC asks the loader for its other half by name, which fails where only CUDA_HOME leads to the
 * toolkit. A library that is open already answers to its name. */
static void open_nvrtc_builtins(void)
{
    int major = 0, minor = 0;
    compilers[TS_CUDA].version(&major, &minor);
    Dl_info nvrtc;
    if (!dladdr((void *)compilers[TS_CUDA].version, &nvrtc)) return;
    const char *slash = strrchr(nvrtc.dli_fname, '/');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*slibnvrtc-builtins.so.%d.%d",
             slash ? (int)(slash + 1 - nvrtc.dli_fname) : 0, nvrtc.dli_fname, major, minor);
    dlopen(path, RTLD_LAZY);
}

ts_status ts_gpu_compiler_version(ts_backend backend, int *version, ts_error *err)
{
    int major = 0, minor = 0;
    const ts_status status = ts_vendor_load(&libraries[backend], err);
    if (!status) compilers[backend].version(&major, &minor);
    *version = 1000 * major + minor;
    return status;
}

static rtc_result run(ts_gpu_target target, rtc_program program)
{
    const bool cuda = target.backend == TS_CUDA;
    char architecture[64];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=%s",
             target.architecture ? target.architecture : "");
    const char *const options[] = {
        cuda ? (target.fused ? "--fmad=true" : "--fmad=false")
             : (target.fused ? "-ffp-contract=fast" : "-ffp-contract=off"),
        "-w", architecture};
    return compilers[target.backend].compile(program, target.architecture ? 3 : 2, options);
}

static ts_status report(ts_gpu_target target, rtc_program program, rtc_result code, ts_error *err)
{
    const struct compiler *rtc = &compilers[target.backend];
    size_t size = 0;
    if (program) rtc->log_size(program, &size);
    char *log = calloc(size + 1, 1);
    if (log && size) rtc->log(program, log);
    ts_error_format(err, "a kernel does not compile for %s (error %d): %s",
                    target.architecture ? target.architecture : "hip", code, log ? log : "");
    free(log);
    return TS_DEVICE_FAILED;
}

ts_status ts_gpu_compile(ts_gpu_target target, const char *text, ts_bytes *code, ts_error *err)
{
    *code = (ts_bytes){0};
    int version;
    ts_status status = ts_gpu_compiler_version(target.backend, &version, err);
    if (status) return status;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (target.backend == TS_CUDA) pthread_once(&once, open_nvrtc_builtins);
    const struct compiler *rtc = &compilers[target.backend];
    rtc_program program = NULL;
    rtc_result result = rtc->create(&program, text, "kernel", 0, NULL, NULL);
    if (!result) result = run(target, program);
    if (!result) result = rtc->code_size(program, &code->size);
    if (!result && !(code->data = ts_allocate((int64_t)code->size, 1, "a kernel's code", err)))
        status = TS_NO_MEMORY;
    if (code->data) result = rtc->code(program, code->data);
    if (result) status = report(target, program, result, err);
    if (program) rtc->destroy(&program);
    if (status) free(code->data), code->data = NULL;
    return status;
}

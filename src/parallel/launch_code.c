/* A kernel's text to its functions. */
#include <stdlib.h>
#include <string.h>

#include "base/embed.h"
#include "base/memory.h"
#include "parallel/launch.h"

TS_EMBED(ts_prelude_text, "kernels/jit_prelude.h");
TS_EMBED(ts_half_text, "src/base/half.h");

/* The compiler's time is most of a first launch, so what is seldom needed is left out. */
int ts_kernel_prelude(const char *source, const char *pieces[TS_PRELUDE_PIECES])
{
    int count = 0;
    pieces[count++] = ts_prelude_text;
    if (strstr(source, "f16")) pieces[count++] = ts_half_text;
    if (strstr(source, "__builtin_complex")) pieces[count++] = "#include <complex.h>\n";
    if (strstr(source, "ts_atomic_"))
        pieces[count++] = "TS_ATOMICS(f64, double, double)\nTS_ATOMICS(f32, float, double)\n"
                          "TS_ATOMICS(i64, i64, i64)\nTS_ATOMICS(i32, int, i64)\n";
    pieces[count++] = "\n";
    return count;
}

static void find_function(const ts_kernel *kernel, const char *name, void *pointer)
{
    const void *symbol = ts_library_symbol(kernel->library, name);
    memcpy(pointer, &symbol, sizeof symbol);
}

static int64_t scratch_bytes(const ts_kernel *kernel, const char *name)
{
    const int64_t *bytes = ts_library_symbol(kernel->library, name);
    return bytes ? *bytes : 0;
}

ts_status ts_kernel_load(ts_kernel *kernel, const char *source, size_t length, ts_error *err)
{
    const char *pieces[TS_PRELUDE_PIECES];
    const int count = ts_kernel_prelude(source, pieces);
    for (int i = 0; i < count; i++) length += strlen(pieces[i]);
    char *text = ts_allocate((int64_t)length + 1, 1, "a kernel's text", err), *end = text;
    if (!text) return TS_NO_MEMORY;
    for (int i = 0; i < count; i++) end = stpcpy(end, pieces[i]);
    end = stpcpy(end, source);
    const ts_status status = ts_library_load(text, (size_t)(end - text), &kernel->library, err);
    free(text);
    if (status) return status;
    ts_kernel_code *code = &kernel->code;
    find_function(kernel, "describe", &code->describe);
    find_function(kernel, "fast", &code->fast);
    find_function(kernel, "checked", &code->checked);
    find_function(kernel, "start", &code->start);
    find_function(kernel, "combine", &code->combine);
    const int64_t fast = scratch_bytes(kernel, "fast_scratch_bytes");
    const int64_t checked = scratch_bytes(kernel, "checked_scratch_bytes");
    code->scratch_bytes = fast > checked ? fast : checked;
    if (code->describe && code->fast && code->checked) return TS_OK;
    return TS_FAIL(err, TS_IO, "the C compiler made a library without the kernel in it");
}

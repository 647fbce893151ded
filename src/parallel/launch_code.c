/* A kernel's text to its functions. */
#include <stdlib.h>
#include <string.h>

#include "base/embed.h"
#include "base/memory.h"
#include "parallel/launch.h"

TS_EMBED(ts_prelude_text, "kernels/jit_prelude.h");
TS_EMBED(ts_half_text, "src/base/half.h");
TS_EMBED(ts_semantics_text, "kernels/semantics.h");
TS_EMBED(ts_layout_text, "kernels/launch_layout.h");
TS_EMBED(ts_launch_text, "kernels/device_launch.h");
TS_EMBED(ts_complex_text, "kernels/device_complex.h");

static const char ATOMICS[] = "TS_ATOMICS(f64, double, double)\nTS_ATOMICS(f32, float, double)\n"
                              "TS_ATOMICS(i64, i64, i64)\nTS_ATOMICS(i32, int, i64)\n";

enum { MOST_PIECES = 8 };

/* The compiler's time is most of a first launch, so what is seldom needed is left out. */
static int list_pieces(const char *settings, const char *source, const char *pieces[MOST_PIECES])
{
    int count = 0;
    if (settings) pieces[count++] = settings, pieces[count++] = ts_layout_text;
    pieces[count++] = settings ? ts_launch_text : ts_prelude_text;
    pieces[count++] = ts_semantics_text;
    if (!settings && strstr(source, "f16")) pieces[count++] = ts_half_text;
    if (strstr(source, "TS_COMPLEX"))
        pieces[count++] = settings ? ts_complex_text : "#include <complex.h>\n";
    if (!settings && strstr(source, "ts_atomic_")) pieces[count++] = ATOMICS;
    pieces[count++] = "\n";
    pieces[count++] = source;
    return count;
}

char *ts_kernel_text(const char *settings, const char *source, ts_error *err)
{
    const char *pieces[MOST_PIECES];
    const int count = list_pieces(settings, source, pieces);
    size_t length = 1;
    for (int i = 0; i < count; i++) length += strlen(pieces[i]);
    char *text = ts_allocate((int64_t)length, 1, "a kernel's text", err), *end = text;
    for (int i = 0; text && i < count; i++) end = stpcpy(end, pieces[i]);
    return text;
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

ts_status ts_kernel_load(ts_kernel *kernel, const char *source, ts_error *err)
{
    char *text = ts_kernel_text(NULL, source, err);
    if (!text) return TS_NO_MEMORY;
    const ts_status status = ts_library_load(text, strlen(text), &kernel->library, err);
    free(text);
    if (status) return status;
    ts_kernel_code *code = &kernel->code;
    find_function(kernel, "describe", &code->describe);
    find_function(kernel, "fast", &code->fast);
    find_function(kernel, "checked", &code->checked);
    find_function(kernel, "pack", &code->pack);
    find_function(kernel, "start", &code->start);
    find_function(kernel, "combine", &code->combine);
    const int64_t fast = scratch_bytes(kernel, "fast_scratch_bytes");
    const int64_t checked = scratch_bytes(kernel, "checked_scratch_bytes");
    code->scratch_bytes = fast > checked ? fast : checked;
    if (code->describe && (code->pack || (code->fast && code->checked))) return TS_OK;
    return TS_FAIL(err, TS_IO, "the C compiler made a library without the kernel in it");
}

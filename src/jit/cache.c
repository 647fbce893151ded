#include "jit/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/entries.h"
#include "jit/compiler.h"
#include "jit/library.h"

typedef struct request {
    const char *source;
    size_t length;
    ts_compiler compiler;
    ts_folder cache;
    ts_entry_name name;
} request;

static bool load_cached(const request *r, ts_library **out)
{
    if (r->cache.descriptor < 0) return false;
    ts_bytes object = {0};
    ts_error ignored;
    const bool found = *r->compiler.path
                           ? ts_entry_read(&r->cache, &r->name, &object)
                           : ts_entry_read_of_any_compiler(&r->cache, &r->name, &object);
    const bool loaded = found && !ts_library_from_bytes(object, out, &ignored);
    free(object.data);
    return loaded;
}

static ts_status read_output(const request *r, const ts_folder *scratch, ts_bytes *object,
                             ts_error *err)
{
    const int file = openat(scratch->descriptor, TS_COMPILER_OUTPUT, O_RDONLY | O_CLOEXEC);
    struct stat output;
    const bool found =
        file >= 0 && !fstat(file, &output) && ts_bytes_read(file, output.st_size, object);
    ts_close(file);
    if (found) return TS_OK;
    return TS_FAIL(err, TS_IO, "cannot read the output of the C compiler %s: %s", r->compiler.path,
                   strerror(errno));
}

static ts_status build_in(const request *r, const char *parent, ts_library **out, ts_error *err)
{
    ts_folder scratch;
    if (!ts_folder_open_scratch(parent, &scratch))
        return TS_FAIL(err, TS_IO,
                       "cannot compile a kernel in %s: %s; set TESSERA_CACHE to a writable folder",
                       parent, strerror(errno));
    ts_bytes object = {0};
    ts_status status = ts_compiler_run(&r->compiler, r->source, r->length, scratch.path, err);
    if (!status) status = read_output(r, &scratch, &object, err);
    if (!status) status = ts_library_from_bytes(object, out, err);
    if (!status && parent == r->cache.path) ts_entry_write(&r->cache, &scratch, &r->name, object);
    free(object.data);
    ts_folder_remove_scratch(&scratch);
    return status;
}

/* A compiler's status does not tell a full disk from a wrong program, so any failure in the cache
 * gets a second try outside it. */
static ts_status build(const request *r, ts_library **out, ts_error *err)
{
    if (r->cache.descriptor >= 0) {
        const ts_status status = build_in(r, r->cache.path, out, err);
        ts_entries_trim(&r->cache);
        if (status == TS_OK || status == TS_INTERRUPTED) return status;
    }
    const char *tmpdir = getenv("TMPDIR");
    return build_in(r, tmpdir && *tmpdir ? tmpdir : P_tmpdir, out, err);
}

ts_status ts_library_load(const char *source, size_t length, ts_library **out, ts_error *err)
{
    *out = NULL;
    request r = {.source = source, .length = length};
    ts_status status = ts_compiler_find(&r.compiler, err);
    r.name = ts_entry_name_of(source, length, ts_compiler_target(), r.compiler.identity);
    ts_folder_open_cache(&r.cache);
    if (load_cached(&r, out))
        status = TS_OK;
    else if (!status)
        status = build(&r, out, err);
    ts_close(r.cache.descriptor);
    return status;
}

void ts_cache_locate(ts_cache_paths *paths)
{
    _Static_assert(sizeof paths->folder == PATH_MAX, "a path must fit");
    ts_compiler compiler;
    ts_error ignored;
    ts_compiler_find(&compiler, &ignored);
    snprintf(paths->compiler, sizeof paths->compiler, "%s", compiler.path);
    ts_folder_cache_path(paths->folder);
}

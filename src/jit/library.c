#include "jit/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PATH_ROOM = 256 };

/* dlopen answers a path that it has seen with the library it loaded then, and descriptors are
 * reused. So a serial number is spelt into each path, in binary, as "/" and "./". The process is
 * named by number because a debugger would take "self" to mean itself. */
static void unique_path(int file, char path[PATH_ROOM])
{
    static atomic_uint_fast64_t loads;
    char process[32] = "";
    if (readlink("/proc/self", process, sizeof process - 1) < 0) memcpy(process, "self", 5);
    char *end = path + snprintf(path, PATH_ROOM, "/proc/%s/fd/", process);
    for (uint64_t serial = ++loads; serial; serial /= 2) end = stpcpy(end, serial % 2 ? "./" : "/");
    snprintf(end, path + PATH_ROOM - end, "%d", file);
}

ts_status ts_library_from_bytes(ts_bytes object, ts_library **out, ts_error *err)
{
    const int file = ts_bytes_in_memory_file(object.data, object.size);
    if (file < 0) return TS_FAIL(err, TS_IO, "cannot load a compiled kernel: %s", strerror(errno));
    char path[PATH_ROOM];
    unique_path(file, path);
    *out = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    close(file);
    return *out ? TS_OK : TS_FAIL(err, TS_IO, "cannot load a compiled kernel: %s", dlerror());
}

void ts_library_free(ts_library *library)
{
    if (library) dlclose(library);
}

void *ts_library_symbol(const ts_library *library, const char *name)
{
    return dlsym((void *)library, name);
}

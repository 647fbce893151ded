#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_LINKS = 40, MAX_ATTEMPTS = 100 };

ts_status ts_output_failure(const ts_output *out, ts_error *err)
{
    return TS_FAIL(err, TS_IO, "cannot write '%s': %s", out->path, strerror(errno));
}

static bool fail_with(int code)
{
    errno = code;
    return false;
}

static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

/* Unlike realpath, this follows a link to a file that does not exist yet. */
static bool follow_links(const char *path, char target[PATH_MAX])
{
    if (!*path) return fail_with(ENOENT);
    if (snprintf(target, PATH_MAX, "%s", path) >= PATH_MAX) return fail_with(ENAMETOOLONG);
    for (int links = 0; links < MAX_LINKS; links++) {
        char link[PATH_MAX];
        const ssize_t length = readlink(target, link, sizeof link);
        if (length <= 0) return true;
        const size_t kept = link[0] == '/' ? 0 : folder_length(target);
        if (kept + (size_t)length >= PATH_MAX) return fail_with(ENAMETOOLONG);
        *(char *)mempcpy(target + kept, link, (size_t)length) = '\0';
    }
    return fail_with(ELOOP);
}

static FILE *stream_on(int descriptor)
{
    if (descriptor < 0) return NULL;
    FILE *stream = fdopen(descriptor, "w");
    if (!stream) close(descriptor);
    return stream;
}

static bool create_temporary(ts_output *out, const char *folder, mode_t mode)
{
    char absolute[PATH_MAX];
    if (!realpath(folder, absolute)) return false;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        if (snprintf(out->temporary, PATH_MAX, "%s/.tessera-%d-%ld.tmp",
                     absolute[1] ? absolute : "", (int)getpid(), now.tv_nsec + attempt) >= PATH_MAX)
            return fail_with(ENAMETOOLONG);
        out->stream =
            stream_on(open(out->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
        if (out->stream || errno != EEXIST) break;
    }
    return out->stream;
}

static bool begin_file(ts_output *out)
{
    if (!follow_links(out->path, out->target)) return false;
    if (out->replaces && access(out->target, W_OK)) return false;
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", (int)folder_length(out->target), out->target);
    return create_temporary(out, folder, out->replaces ? 0600 : 0666);
}

/* The descriptor of standard output or error if that is the file, else -1. */
static int standard_descriptor(const struct stat *file)
{
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        struct stat own;
        if (!fstat(descriptor, &own) && own.st_dev == file->st_dev && own.st_ino == file->st_ino)
            return descriptor;
    }
    return -1;
}

static bool begin_device(ts_output *out, int standard, bool by_name)
{
    if (standard >= 0) fflush(stdout); /* what the script printed earlier comes first */
    FILE *device = stream_on(standard >= 0 ? fcntl(standard, F_DUPFD_CLOEXEC, 0)
                                           : open(out->path, O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!device) return false;
    *(by_name ? &out->device : &out->stream) = device;
    const char *folder = getenv("TMPDIR");
    return !by_name || create_temporary(out, folder && *folder ? folder : P_tmpdir, 0600);
}

ts_status ts_output_begin(ts_output *out, const char *path, bool by_name, ts_error *err)
{
    *out = (ts_output){.path = path};
    out->replaces = !stat(path, &out->old);
    const int standard = out->replaces ? standard_descriptor(&out->old) : -1;
    const bool direct = out->replaces && (standard >= 0 || !S_ISREG(out->old.st_mode) ||
                                          !strncmp(path, "/dev/fd/", strlen("/dev/fd/")));
    if (direct ? begin_device(out, standard, by_name) : begin_file(out)) return TS_OK;
    const ts_status status = ts_output_failure(out, err);
    if (out->device) fclose(out->device);
    return status;
}

static bool copy_to_device(const ts_output *out)
{
    FILE *source = fopen(out->temporary, "rbe");
    if (!source) return false;
    char block[1 << 16];
    bool copied = true;
    while (copied && !feof(source)) {
        const size_t length = fread(block, 1, sizeof block, source);
        copied = !ferror(source) && fwrite(block, 1, length, out->device) == length;
    }
    fclose(source);
    return copied && !fflush(out->device);
}

/* Only root may give a file away, and a group that cannot be kept must not pass on its rights. */
static void inherit_permissions(int descriptor, const struct stat *old)
{
    const bool same_group = !fchown(descriptor, old->st_uid, old->st_gid) ||
                            !fchown(descriptor, (uid_t)-1, old->st_gid);
    fchmod(descriptor, old->st_mode & (same_group ? 0777 : 0707));
}

static bool put_in_place(const ts_output *out)
{
    const int descriptor = open(out->temporary, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    if (out->replaces) inherit_permissions(descriptor, &out->old);
    const bool stored = !fsync(descriptor) || errno == EINVAL;
    return !close(descriptor) && stored && !rename(out->temporary, out->target);
}

ts_status ts_output_end(ts_output *out, ts_status status, ts_error *err)
{
    const bool written = !ferror(out->stream);
    if ((fclose(out->stream) || !written) && !status) status = ts_output_failure(out, err);
    if (!*out->temporary) return status;
    if (!status && !(out->device ? copy_to_device(out) : put_in_place(out)))
        status = ts_output_failure(out, err);
    if (status || out->device) unlink(out->temporary);
    if (out->device) fclose(out->device);
    return status;
}

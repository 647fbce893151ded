#include "base/bytes.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

bool ts_bytes_read(int file, size_t size, ts_bytes *out)
{
    char *data = malloc(size + 1);
    if (!data) return false;
    size_t done = 0;
    ssize_t count = 0;
    while (done < size && (count = read(file, data + done, size - done)) > 0) done += count;
    if (count < 0) {
        free(data);
        return false;
    }
    *out = (ts_bytes){data, done};
    return true;
}

bool ts_bytes_write(int file, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = write(file, (const char *)data + done, size - done);
        if (count <= 0) return false;
        done += count;
    }
    return true;
}

int ts_bytes_in_memory_file(const void *data, size_t size)
{
    const int file = memfd_create("tessera-kernel", MFD_CLOEXEC);
    if (file < 0 || (ts_bytes_write(file, data, size) && lseek(file, 0, SEEK_SET) == 0))
        return file;
    ts_close(file);
    return -1;
}

void ts_close(int file)
{
    const int cause = errno;
    if (file >= 0) close(file);
    errno = cause;
}

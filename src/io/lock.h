#ifndef TS_LOCK_H
#define TS_LOCK_H
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>

/* Claims a file that is open for writing, until the descriptor is closed or the process dies. False
 * if it is claimed already; a file system without locks grants every claim. */
static inline bool ts_claim_file(int descriptor)
{
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return !fcntl(descriptor, F_OFD_SETLK, &whole) || (errno != EAGAIN && errno != EACCES);
}
#endif

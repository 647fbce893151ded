/* A libgomp thread spins 300,000 times at a barrier before it sleeps. When other processes hold the
 * cores, that is milliseconds taken from the very thread that it waits for. libgomp has no call to
 * shorten this, and reads GOMP_SPINCOUNT before main, so the command answers that one query itself.
 * The user's own settings come first, and child processes inherit nothing. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Sanitizers call getenv before they can check memory, so they get the C library's. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
static char *find(const char *name)
{
    const size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

char *getenv(const char *name) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    static char spins[] = "2000";
    char *value = find(name);
    if (value || strcmp(name, "GOMP_SPINCOUNT") != 0) return value;
    return find("OMP_WAIT_POLICY") ? NULL : spins;
}
#endif

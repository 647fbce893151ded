#include "cli/history.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_ENTRIES = 1000, LONGEST_SAVED = 8192, LOCK_TRIES = 200, LOCK_PAUSE_US = 5000 };

typedef struct path {
    char text[PATH_MAX];
} path;

/* Empty if there is no home. The XDG specification says to ignore a relative path. */
static path history_path(const char *suffix)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    const bool chosen = state && state[0] == '/';
    path p = {""};
    if ((chosen || (home && home[0] == '/')) &&
        snprintf(p.text, sizeof p.text, "%s%s/tessera/history%s", chosen ? state : home,
                 chosen ? "" : "/.local/state", suffix) >= PATH_MAX)
        p.text[0] = '\0';
    return p;
}

History *ts_history_open(void)
{
    History *entries = ts_edit.history_init();
    if (!entries) return NULL;
    HistEvent event;
    ts_edit.history(entries, &event, H_SETSIZE, MOST_ENTRIES);
    ts_edit.history(entries, &event, H_SETUNIQUE, 1);
    const path file = history_path("");
    ts_edit.history(entries, &event, H_LOAD, file.text);
    return entries;
}

/* Returns the descriptor that holds the lock, or -1. A stopped holder must not stop this REPL, and
 * a file system without locks can at worst lose one entry. */
static int lock_history(void)
{
    path lock = history_path(".lock");
    for (char *slash = lock.text; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(lock.text, 0700);
    }
    const int descriptor = open(lock.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    for (int tries = 0; descriptor >= 0 && tries < LOCK_TRIES; tries++) {
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
        usleep(LOCK_PAUSE_US);
    }
    return descriptor;
}

static bool replace_file(History *entries)
{
    path draft = history_path(".XXXXXX");
    const path file = history_path("");
    const int descriptor = mkstemp(draft.text); /* readable by the owner alone */
    if (descriptor < 0) return false;
    FILE *stream = fdopen(descriptor, "w");
    HistEvent event;
    bool saved = stream && ts_edit.history(entries, &event, H_SAVE_FP, stream) >= 0;
    saved = (stream ? !ferror(stream) & !fclose(stream) : !close(descriptor)) && saved;
    if (saved && rename(draft.text, file.text) == 0) return true;
    const int cause = errno;
    unlink(draft.text);
    errno = cause;
    return false;
}

static bool save(const char *text)
{
    const int lock = lock_history();
    if (lock < 0) return false;
    History *entries = ts_history_open();
    HistEvent event;
    const bool saved =
        entries && ts_edit.history(entries, &event, H_ENTER, text) >= 0 && replace_file(entries);
    if (entries) ts_edit.history_end(entries);
    close(lock);
    return saved;
}

void ts_history_add(History *own, const char *text)
{
    static bool warned;
    HistEvent event;
    ts_edit.history(own, &event, H_ENTER, text);
    if (text[0] == ' ' || strlen(text) > LONGEST_SAVED || save(text) || warned) return;
    const char *cause = strerror(errno);
    const path file = history_path("");
    fprintf(stderr, "tessera: the history is not being saved in %s: %s\n",
            file.text[0] ? file.text : "$HOME", cause);
    warned = true;
}

#include "jit/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "base/interrupt.h"
#include "jit/cpu.h"

/* Never -ffast-math: loading such an object flushes subnormals to zero in the whole process. */
static const char *const FLAGS[] = {
    "-O3",
#if defined(__x86_64__)
    "-march=native", "-mprefer-vector-width=512",
#elif defined(__aarch64__) || defined(__powerpc64__)
    "-mcpu=native",
#endif
    "-fopenmp-simd", "-fwrapv", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast",
    "-fno-strict-aliasing", "-w", "-fPIC", "-shared",
    /* Fused into sincos, these two would not vectorise. */
    "-fno-builtin-sin", "-fno-builtin-cos", "-fno-builtin-sinf", "-fno-builtin-cosf",
    /* These shorten the compilation. The process supplies libc; -lm brings libmvec. */
    "-pipe", "-fno-asynchronous-unwind-tables", "-fno-stack-protector", "-fno-lto", "-nostdlib",
    "-x", "c", "-", "-lm", "-lgcc"};
enum { FLAG_COUNT = sizeof FLAGS / sizeof *FLAGS, POLL_MILLISECONDS = 50 };

uint64_t ts_compiler_target(void)
{
    const char *libc = gnu_get_libc_version();
    uint64_t hash = XXH3_64bits_withSeed(libc, strlen(libc), ts_cpu_identity());
    for (int i = 0; i < FLAG_COUNT; i++)
        hash = XXH3_64bits_withSeed(FLAGS[i], strlen(FLAGS[i]), hash);
    return hash;
}

/* The identity leaves out the inode, which differs between nodes with the same installation. */
static bool identify(ts_compiler *compiler, const char *folder, int folder_length, const char *name)
{
    const int length = snprintf(compiler->path, PATH_MAX, "%.*s%s%s", folder_length, folder,
                                folder_length ? "/" : "", name);
    struct stat file;
    if (length >= PATH_MAX || stat(compiler->path, &file) || !S_ISREG(file.st_mode) ||
        access(compiler->path, X_OK))
        return false;
    const int64_t stamp[] = {file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
    compiler->identity =
        XXH3_64bits_withSeed(compiler->path, length, XXH3_64bits(stamp, sizeof stamp));
    return true;
}

static bool search(ts_compiler *compiler, const char *name)
{
    if (strchr(name, '/')) return identify(compiler, "", 0, name);
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/usr/bin:/bin"; *at; at += *at == ':') {
        const int length = (int)strcspn(at, ":");
        if (length && identify(compiler, at, length, name)) return true;
        at += length;
    }
    return false;
}

ts_status ts_compiler_find(ts_compiler *compiler, ts_error *err)
{
    const char *chosen = getenv("TESSERA_CC");
    const bool is_chosen = chosen && *chosen;
    if (search(compiler, is_chosen ? chosen : "cc")) return TS_OK;
    compiler->path[0] = '\0';
    return TS_FAIL(err, TS_IO,
                   "kernels need a C compiler, and there is no program '%.300s'%s: install the "
                   "packages gcc and libc6-dev, or set TESSERA_CC to a compiler's name or path",
                   is_chosen ? chosen : "cc", is_chosen ? " (from TESSERA_CC)" : "");
}

/* Our environment, with another TMPDIR. The caller frees the list, and not its strings. */
static char **environment_with(char *tmpdir)
{
    size_t count = 0, kept = 0;
    while (environ && environ[count]) count++;
    char **list = calloc(count + 2, sizeof *list);
    if (!list) return NULL;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "TMPDIR=", strlen("TMPDIR="))) list[kept++] = environ[i];
    list[kept] = tmpdir;
    return list;
}

/* The compiler leads a process group, so that all its stages can be stopped. Returns an errno. */
static int spawn(const char *program, const char *folder, int input, int messages, pid_t *child)
{
    char output[PATH_MAX + 16], tmpdir[PATH_MAX + 16];
    snprintf(output, sizeof output, "%s/" TS_COMPILER_OUTPUT, folder);
    snprintf(tmpdir, sizeof tmpdir, "TMPDIR=%s", folder);
    const char *arguments[FLAG_COUNT + 4] = {program, "-o", output};
    memcpy(arguments + 3, FLAGS, sizeof FLAGS);
    char **environment = environment_with(tmpdir);
    if (!environment) return ENOMEM;

    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int failure = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    if (!failure) failure = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (!failure) failure = posix_spawn_file_actions_adddup2(&actions, messages, STDOUT_FILENO);
    if (!failure) failure = posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
    if (!failure)
        failure = posix_spawn(child, program, &actions, &attributes, (char *const *)arguments,
                              environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return failure;
}

/* Reads until every stage has ended, and keeps the start of what they wrote. */
static void collect_messages(pid_t child, int messages, char *text, size_t room)
{
    size_t length = 0;
    for (;;) {
        if (ts_interrupted()) kill(-child, SIGKILL);
        if (poll(&(struct pollfd){messages, POLLIN, 0}, 1, POLL_MILLISECONDS) <= 0) continue;
        char chunk[4096];
        const ssize_t count = read(messages, chunk, sizeof chunk);
        if (count <= 0) break;
        for (ssize_t i = 0; i < count && length + 1 < room; i++) text[length++] = chunk[i];
    }
    while (length && text[length - 1] == '\n') length--;
    text[length] = '\0';
}

static ts_status await(const char *program, pid_t child, int messages, ts_error *err)
{
    char text[sizeof err->message];
    collect_messages(child, messages, text, sizeof text);
    int outcome = 0; /* stays so where SIGCHLD is ignored; a missing output then tells */
    while (waitpid(child, &outcome, 0) < 0 && errno == EINTR) continue;
    if (ts_poll_interrupt(err)) return TS_INTERRUPTED;
    if (WIFSIGNALED(outcome))
        return TS_FAIL(err, TS_IO, "the C compiler %s was stopped: %s", program,
                       strsignal(WTERMSIG(outcome)));
    if (WEXITSTATUS(outcome))
        return TS_FAIL(err, TS_INVALID, "the C compiler %s failed with status %d%s%s", program,
                       WEXITSTATUS(outcome), *text ? ":\n" : "", text);
    return TS_OK;
}

ts_status ts_compiler_run(const ts_compiler *compiler, const char *source, size_t length,
                          const char *folder, ts_error *err)
{
    int messages[2] = {-1, -1};
    pid_t child = 0;
    const int input = ts_bytes_in_memory_file(source, length);
    const int failure = input < 0 || pipe2(messages, O_CLOEXEC)
                            ? errno
                            : spawn(compiler->path, folder, input, messages[1], &child);
    ts_close(input);
    ts_close(messages[1]);
    const ts_status status = child > 0 && !failure
                                 ? await(compiler->path, child, messages[0], err)
                                 : TS_FAIL(err, TS_IO, "cannot start the C compiler %s: %s",
                                           compiler->path, strerror(failure));
    ts_close(messages[0]);
    return status;
}

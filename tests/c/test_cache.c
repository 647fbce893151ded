#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/entries.h"
#include "base/interrupt.h"
#include "check.h"
#include "jit/cache.h"

static ts_error err;

static void write_file(const char *path, const char *text, mode_t mode)
{
    const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
    CHECK(file >= 0 && ts_bytes_write(file, text, strlen(text)));
    ts_close(file);
}

static void use_compiler(const char *script)
{
    char text[512];
    snprintf(text, sizeof text, "#!/bin/sh\necho >>runs\n%s\n", script);
    write_file("compiler", text, 0700);
    setenv("TESSERA_CC", "./compiler", 1);
}

static int compilations(void)
{
    struct stat runs;
    return stat("runs", &runs) ? 0 : (int)runs.st_size;
}

static char root[] = "/tmp/tessera-test-XXXXXX";

/* Each test works in a folder of its own, with a compiler that counts its runs. */
static void start(void)
{
    char folder[] = "case-XXXXXX";
    if (chdir(root) || !mkdtemp(folder) || chdir(folder) || mkdir("tmp", 0700)) abort();
    setenv("TESSERA_CACHE", "cache", 1);
    setenv("TMPDIR", "tmp", 1);
    use_compiler("exec cc \"$@\"");
}

static ts_status load(const char *source, ts_library **library)
{
    return ts_library_load(source, strlen(source), library, &err);
}

static ts_library *load_constant(int value)
{
    char source[64];
    snprintf(source, sizeof source, "int answer(void) { return %d; }", value);
    ts_library *library;
    load(source, &library);
    return library;
}

static int answer_of(const ts_library *library)
{
    int (*answer)(void) = library ? ts_library_symbol(library, "answer") : NULL;
    return answer ? answer() : -1;
}

static bool works(int value)
{
    ts_library *library = load_constant(value);
    const bool right = answer_of(library) == value;
    ts_library_free(library);
    return right;
}

static char first_match[PATH_MAX];

static size_t matches(const char *pattern)
{
    glob_t found;
    if (glob(pattern, 0, NULL, &found)) return 0;
    snprintf(first_match, sizeof first_match, "%s", found.gl_pathv[0]);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static mode_t mode_of(const char *path)
{
    struct stat file;
    return stat(path, &file) ? 0 : file.st_mode & 0777;
}

static void set_age(const char *path, int seconds)
{
    const struct timespec then = {time(NULL) - seconds, 0};
    CHECK(!utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0));
}

static void compiles_once_for_each_text_and_compiler(void)
{
    start();
    CHECK(works(1) && works(2) && works(1) && works(2) && compilations() == 2);
    CHECK(matches("cache/*") == 2 && mode_of("cache") == 0700 && mode_of(first_match) == 0600);
    use_compiler("exec cc -DUPGRADED \"$@\"");
    CHECK(works(1) && compilations() == 3 && matches("tmp/*") == 0);
}

static void keeps_loaded_libraries_apart_and_alive(void)
{
    start();
    ts_library *libraries[40];
    for (int i = 0; i < 40; i++) libraries[i] = load_constant(i % 3);
    CHECK(matches("cache/*") == 3 && !truncate(first_match, 0));
    CHECK(!ts_library_symbol(libraries[0], "absent"));
    for (int i = 0; i < 40; i++) {
        CHECK(answer_of(libraries[i]) == i % 3);
        ts_library_free(libraries[i]);
    }
}

static void links_vector_mathematics_and_keeps_subnormals(void)
{
    start();
    ts_library *library;
    if (!CHECK(!load("#ifdef __x86_64__\n__attribute__((simd(\"notinbranch\"), const))\n#endif\n"
                     "double exp(double);\n"
                     "void map(double *x) { for (int i = 0; i < 64; i++) x[i] = exp(x[i]); }\n"
                     "_Complex double over(_Complex double a, _Complex double b) { return a / b; }",
                     &library)))
        return;
    double x[64];
    for (int i = 0; i < 64; i++) x[i] = i / 64.0;
    ((void (*)(double *))ts_library_symbol(library, "map"))(x);
    for (int i = 0; i < 64; i++) CHECK_NEAR(exp(i / 64.0), x[i], 4e-15);
    volatile double tiny = 1e-308;
    CHECK(tiny / 16 * 1e308 > 0.06);
    ts_library_free(library);
}

static void reports_what_the_compiler_said(void)
{
    start();
    ts_library *library;
    CHECK(load("int f(void) { return nowhere; }", &library) == TS_INVALID && !library);
    CHECK(strstr(err.message, "nowhere"));
    CHECK(load("int lost(void); int f(void) { return lost(); }", &library) && !library);
    CHECK(strstr(err.message, "lost"));
    use_compiler("yes noise | head -n 100000; exit 3");
    CHECK(!works(1) && strstr(err.message, "status 3:\nnoise"));
    use_compiler("exit 0");
    CHECK(!works(1) && strstr(err.message, "cannot read the output"));
    CHECK(matches("cache/*") == 0 && matches("tmp/*") == 0);
}

static void needs_no_compiler_when_warm(void)
{
    start();
    CHECK(works(1));
    setenv("TESSERA_CC", "no-such-compiler", 1);
    CHECK(works(1));
    CHECK(!works(2) && strstr(err.message, "no-such-compiler") && strstr(err.message, "gcc"));
}

static void check_is_rebuilt_once(void)
{
    const int before = compilations();
    CHECK(works(1) && works(1) && compilations() == before + 1);
}

static void replaces_entries_that_it_cannot_trust(void)
{
    start();
    CHECK(works(2) && matches("cache/*") == 1 && !rename(first_match, "other"));
    CHECK(works(1) && matches("cache/*") == 1);
    const char *entry = first_match;
    CHECK(!rename("other", entry));
    check_is_rebuilt_once();
    for (int size = 0; size <= 4000; size += 4000) {
        CHECK(!truncate(entry, size));
        check_is_rebuilt_once();
    }
    const int file = open(entry, O_RDWR);
    char byte = 0;
    CHECK(pread(file, &byte, 1, 1000) == 1 && pwrite(file, &(char){byte ^ 1}, 1, 1000) == 1);
    ts_close(file);
    check_is_rebuilt_once();
    CHECK(!chmod(entry, 0666));
    check_is_rebuilt_once();
    CHECK(!unlink(entry) && !mkfifo(entry, 0600));
    check_is_rebuilt_once();
}

static void keeps_to_a_subfolder_where_others_can_write(void)
{
    start();
    CHECK(works(1) && !chmod("cache", 0777));
    check_is_rebuilt_once();
    CHECK(mode_of("cache") == 0777 && matches("cache/tessera-*/*.so") == 1);
    CHECK(matches("cache/tessera-*") == 1 && !chmod(first_match, 0777));
    CHECK(works(1) && works(1) && compilations() == 4);
}

static void works_without_a_usable_folder(void)
{
    start();
    write_file("cache", "a file", 0600);
    CHECK(works(1) && !unlink("cache"));
    use_compiler("case $TMPDIR in cache/*) echo No space left; exit 1; esac; exec cc \"$@\"");
    CHECK(works(1) && matches("cache/*") == 0 && matches("tmp/*") == 0);
    CHECK(!chmod("cache", 0500) && works(2));
    setenv("TMPDIR", "absent", 1);
    CHECK(!works(3) && strstr(err.message, "absent") && strstr(err.message, "TESSERA_CACHE"));
}

static const char *add_entry(int number, off_t size, int age)
{
    static char path[128];
    snprintf(path, sizeof path, "cache/%032x-%016x.so", number, 0);
    write_file(path, "", 0600);
    CHECK(!truncate(path, size));
    set_age(path, age);
    return path;
}

static void evicts_the_least_recently_used(void)
{
    start();
    CHECK(works(1) && matches("cache/*") == 1);
    set_age(first_match, 100000);
    for (int i = 0; i < 2 * TS_CACHE_MAX_ENTRIES + 5; i++) add_entry(i, 0, 1000 + i);
    CHECK(works(1) && works(2) && works(1) && compilations() == 2);
    CHECK(matches("cache/*") == TS_CACHE_MAX_ENTRIES);
    CHECK(matches("cache/*007fd-0000000000000000.so") == 1);
    CHECK(matches("cache/*007fe-0000000000000000.so") == 0);

    start();
    CHECK(!mkdir("cache", 0700));
    add_entry(1, TS_CACHE_MAX_BYTES / 2, 1000);
    const char *older = add_entry(2, TS_CACHE_MAX_BYTES / 2, 2000);
    CHECK(works(1) && matches("cache/*") == 2 && matches(older) == 0);
}

static void removes_its_own_leftovers_only(void)
{
    start();
    CHECK(!mkdir("cache", 0700) && !chmod("cache", 0755) && !mkdir("cache/thesis", 0700));
    CHECK(!mkdir("cache/tessera-compiling-killed", 0700));
    CHECK(!mkdir("cache/tessera-compiling-active", 0700));
    write_file("cache/tessera-compiling-killed/kernel.so", "half", 0600);
    write_file("cache/mine.so", "", 0600);
    CHECK(!truncate("cache/mine.so", 2 * (off_t)TS_CACHE_MAX_BYTES));
    set_age("cache/tessera-compiling-killed", 100000);
    set_age("cache/thesis", 100000);
    set_age("cache/mine.so", 100000);
    CHECK(works(1) && matches("cache/*") == 4 && matches("cache/*killed") == 0);
    CHECK(mode_of("cache") == 0755);
}

static void serves_sixteen_cold_processes(void)
{
    start();
    setenv("TESSERA_CACHE", "not/yet/there", 1);
    for (int i = 0; i < 16; i++)
        if (fork() == 0) _exit(!works(7));
    for (int i = 0, outcome = 0; i < 16; i++) CHECK(wait(&outcome) > 0 && outcome == 0);
    const int cold = compilations();
    CHECK(matches("not/yet/there/*") == 1 && works(7) && compilations() == cold);
}

static void on_interrupt(int signal_number)
{
    ts_set_interrupted(signal_number == SIGINT); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static void stops_the_compiler_when_interrupted(void)
{
    start();
    use_compiler("touch \"$TMPDIR/half.o\"; kill -INT $PPID; sleep 20; touch finished");
    signal(SIGINT, on_interrupt);
    ts_library *library;
    CHECK(load("int x;", &library) == TS_INTERRUPTED && !library);
    signal(SIGINT, SIG_DFL);
    ts_set_interrupted(false);
    CHECK(compilations() == 1 && !matches("finished") && !matches("cache/*") && !matches("tmp/*"));
}

static bool folder_is(const char *expected)
{
    ts_cache_paths paths;
    ts_cache_locate(&paths);
    return !strcmp(paths.folder, expected) && !strcmp(paths.compiler, "./compiler");
}

static void follows_the_environment(void)
{
    start();
    setenv("XDG_CACHE_HOME", "/absent/xdg", 1);
    setenv("HOME", "/absent/home", 1);
    CHECK(folder_is("cache") && !matches("cache"));
    setenv("TESSERA_CACHE", "", 1);
    CHECK(folder_is("/absent/xdg/tessera"));
    unsetenv("XDG_CACHE_HOME");
    CHECK(folder_is("/absent/home/.cache/tessera"));
    unsetenv("HOME");
    CHECK(folder_is("") && works(1));
}

static int remove_file(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    if (!mkdtemp(root)) return 1;
    RUN(compiles_once_for_each_text_and_compiler);
    RUN(keeps_loaded_libraries_apart_and_alive);
    RUN(links_vector_mathematics_and_keeps_subnormals);
    RUN(reports_what_the_compiler_said);
    RUN(needs_no_compiler_when_warm);
    RUN(replaces_entries_that_it_cannot_trust);
    RUN(keeps_to_a_subfolder_where_others_can_write);
    RUN(works_without_a_usable_folder);
    RUN(evicts_the_least_recently_used);
    RUN(removes_its_own_leftovers_only);
    RUN(serves_sixteen_cold_processes);
    RUN(stops_the_compiler_when_interrupted);
    RUN(follows_the_environment);
    nftw(root, remove_file, 16, FTW_DEPTH | FTW_PHYS);
    return check_summary();
}

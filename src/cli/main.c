/* The command line. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/threads.h"
#include "bind/device.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/ranks.h"
#include "cli/sweep.h"
#include "cli/trace.h"

static const char help[] =
    "Usage: tessera [options] script.lua [key=value ...]\n"
    "       tessera [options]                        start the REPL\n"
    "       tessera [options] -e CODE [key=value ...]\n"
    "       tessera [options] - [key=value ...]      read the script from standard input\n"
    "       tessera [options] sweep script.lua key=a,b ...   see tessera sweep --help\n"
    "       tessera [options] info                   describe this build and machine\n"
    "\n"
    "Options:\n"
    "  -i              stay in the REPL after the script, with its variables\n"
    "  --threads N     use N threads (default: OMP_NUM_THREADS, else every core allowed)\n"
    "  --device NAME   cpu, cuda, hip, opencl (each with an optional :K), auto or interpreter\n"
    "                  (default: TESSERA_DEVICE, else cpu)\n"
    "  --trace FILE    write the timeline of tasks, as JSON that Perfetto opens\n"
    "  --quiet         print no warnings and no progress\n"
    "  --help          print this text\n"
    "  --version       print the version\n"
    "\n"
    "key=value overrides a default that the script gives to ts.params.\n"
    "Under mpirun or srun, the ranks share the script's work.\n"
    "Exit codes: 0 success, 1 failure, 2 usage, 130 interrupt.\n";

__attribute__((format(printf, 1, 2))) static _Noreturn void refuse(const char *format, ...)
{
    char cause[1024], message[sizeof cause + 32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    snprintf(message, sizeof message, "%s\nTry 'tessera --help'.", cause);
    ts_refuse_to_start(TS_EXIT_USAGE, message);
}

static _Noreturn void answer(const char *text)
{
    if (!ts_is_later_rank()) fputs(text, stdout);
    exit(ts_finish_output(0));
}

/* The value of "name VALUE" or "name=VALUE" at the current argument; NULL for another option. */
static const char *option_value(ts_command *command, const char *name)
{
    const char *word = command->argv[command->script];
    const size_t length = strlen(name);
    if (strncmp(word, name, length) != 0) return NULL;
    if (word[length] == '=') return word + length + 1;
    if (word[length]) return NULL;
    const char *value = command->argv[++command->script];
    if (!value) refuse("%s needs a value", name);
    return value;
}

static void set_threads(const char *text)
{
    char *end;
    const long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > TS_MAX_THREADS)
        refuse("--threads needs a whole number from 1 to %d, not '%s'", TS_MAX_THREADS, text);
    ts_set_thread_count((int)count);
}

static void start_trace(const char *path)
{
    ts_error err;
    if (!ts_is_later_rank() && ts_start_trace(path, &err)) refuse("%s", err.message);
}

/* Reads one option, and returns the device that is in force after it. */
static const char *read_option(ts_command *command, const char *device)
{
    const char *word = command->argv[command->script], *value;
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) answer(help);
    if (strcmp(word, "--version") == 0) answer("tessera " TS_VERSION "\n");
    if ((value = option_value(command, "--device"))) return value;
    if (strcmp(word, "--quiet") == 0)
        command->quiet = true;
    else if (strcmp(word, "-i") == 0)
        command->interactive = true;
    else if ((value = option_value(command, "--threads")))
        set_threads(value);
    else if ((value = option_value(command, "--trace")))
        start_trace(value);
    else if (!(command->code = option_value(command, "-e")))
        refuse(
            "unknown option '%s'; the options are --threads, --device, --trace, --quiet, --help, "
            "--version, -i and -e",
            word);
    return device;
}

/* Leaves command->script at the script's name, at -e's code, or at the end. */
static void read_options(ts_command *command)
{
    const char *device = getenv("TESSERA_DEVICE");
    for (; command->script < command->argc; command->script++) {
        const char *word = command->argv[command->script];
        if (word[0] != '-' || !word[1]) break;
        device = read_option(command, device);
        if (command->code) break;
    }
    if (device && *device && !ts_name_device(device))
        refuse("unknown device '%s'; --device and TESSERA_DEVICE take cpu, cuda, hip, opencl "
               "(each with an optional :K), auto or interpreter",
               device);
}

static int run(const ts_command *command)
{
    if (ts_is_one_of_several() && (command->interactive || !(command->code || command->path)))
        refuse("several ranks need a script's file or -e, since only the first has standard input; "
               "start the REPL without a launcher");
    return ts_run_script(command);
}

int main(int argc, char **argv)
{
    ts_command command = {.argc = argc, .argv = argv, .script = 1};
    read_options(&command);
    ts_show_progress(!command.quiet);
    if (command.code) return run(&command);
    if (command.script >= argc) {
        command.interactive |= isatty(STDIN_FILENO);
        return run(&command);
    }
    const char *word = argv[command.script];
    if (strcmp(word, "sweep") == 0) return ts_run_sweep(&command);
    if (strcmp(word, "info") == 0) {
        if (command.script + 1 < argc) refuse("info takes no arguments");
        ts_join_job();
        if (!ts_is_later_rank()) ts_print_info();
        return ts_leave_job(ts_finish_output(0), NULL);
    }
    if (strcmp(word, "-") != 0) command.path = word;
    return run(&command);
}

/* The message of a kernel that has stopped, on any device or in a task. */
#include <stdio.h>
#include <string.h>

#include "parallel/launch.h"

/* As Lua writes a number. */
static void write_detail(FILE *out, int64_t detail, bool is_float)
{
    char text[32];
    if (is_float)
        snprintf(text, sizeof text, "%.14g", (ts_slot){.i = detail}.f);
    else
        snprintf(text, sizeof text, "%lld", (long long)detail);
    fprintf(out, "%s%s", text, is_float && !text[strspn(text, "-0123456789")] ? ".0" : "");
}

ts_status ts_describe_fault(const char *sites, int64_t bytes, ts_fault fault, const char *before,
                            ts_error *err)
{
    const char *site = sites;
    for (int64_t number = 1; number < fault.site && site < sites + bytes; number++)
        site += strlen(site) + 1;
    FILE *out = site < sites + bytes ? fmemopen(memset(err->message, 0, sizeof err->message),
                                                sizeof err->message - 1, "w")
                                     : NULL;
    if (!out) return TS_FAIL(err, TS_DEVICE_FAILED, "%sthe kernel stopped", before);
    fputs(before, out);
    int details = 0;
    for (const char *c = site + 1; *c; c++) {
        if (*c != '%' || *++c == '%')
            fputc(*c, out);
        else
            write_detail(out, fault.details[details % 2], details == 0 && *site == 'f'), details++;
    }
    fclose(out);
    return TS_INVALID;
}

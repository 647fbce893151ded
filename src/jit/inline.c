#include "jit/inline.h"

#include <stdio.h>
#include <string.h>

#include "base/interrupt.h"

ts_status ts_inline_fault(const ts_inline *functions, const int64_t fault[3], ts_error *err)
{
    enum { LONGEST_NUMBER = 32 };
    if (ts_poll_interrupt(err)) return TS_INTERRUPTED;
    if (fault[0] < 1 || fault[0] > functions->site_count)
        return TS_FAIL(err, TS_INTERRUPTED, "interrupted");
    const ts_site *site = &functions->sites[fault[0] - 1];
    char *out = err->message;
    const char *const end = out + sizeof err->message - LONGEST_NUMBER;
    int detail = 1;
    for (const char *at = site->format; *at && out < end; at++) {
        if (*at != '%' || !at[1] || *++at == '%' || detail > 2) {
            *out++ = *at;
            continue;
        }
        double number;
        memcpy(&number, &fault[detail], sizeof number);
        out += detail == 1 && site->is_float
                   ? snprintf(out, LONGEST_NUMBER, "%.14g", number)
                   : snprintf(out, LONGEST_NUMBER, "%lld", (long long)fault[detail]);
        detail++;
    }
    *out = 0;
    return TS_INVALID;
}

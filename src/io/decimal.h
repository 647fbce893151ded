/* Exact conversions between doubles and decimal text, the same in every locale. */
#ifndef TS_DECIMAL_H
#define TS_DECIMAL_H
#include "io/column.h"

enum { TS_DECIMAL_ROOM = 32 };

/* Reads the nearest double to all of text, whose decimal mark is `mark`. Accepts a sign, an
 * exponent (Fortran's D+00 too) and Inf; refuses anything else, and a number that overflows. */
bool ts_parse_decimal(ts_text text, char mark, double *out);

/* Writes the fewest digits that read back as value, unterminated, and returns their end. */
char *ts_format_decimal(double value, char out[static TS_DECIMAL_ROOM]);
char *ts_format_integer(int64_t value, char out[static TS_DECIMAL_ROOM]);
#endif

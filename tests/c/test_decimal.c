/* The C library's strtod and printf are the reference. */
#include <stdlib.h>

#include "check.h"
#include "io/decimal.h"

enum { TRIALS = 100000 };

static uint64_t next_bits(void)
{
    static uint64_t state = 1;
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static void check_parse(const char *text)
{
    double value = NAN;
    if (!CHECK(ts_parse_decimal(ts_text_of(text), '.', &value) && value == strtod(text, NULL)))
        printf("    %s\n", text);
}

static int significant_digits(const char *text)
{
    int count = 0, zeros = 0;
    for (; *text && *text != 'e'; text++) {
        if (*text == '0') zeros += count > 0;
        if (*text < '1' || *text > '9') continue;
        count += zeros + 1;
        zeros = 0;
    }
    return count;
}

static void check_format(double value)
{
    char text[TS_DECIMAL_ROOM + 1], shorter[64];
    *ts_format_decimal(value, text) = '\0';
    const int digits = significant_digits(text);
    snprintf(shorter, sizeof shorter, "%.*e", digits > 1 ? digits - 2 : 0, value);
    if (!CHECK(strtod(text, NULL) == value && (digits < 2 || strtod(shorter, NULL) != value)))
        printf("    %a gave %s\n", value, text);
    check_parse(text);
}

static void parses_to_the_nearest_double(void)
{
    for (int i = 0; i < TRIALS; i++) {
        char text[64];
        const uint64_t whole = next_bits() >> (next_bits() % 32 + 32);
        const uint64_t fraction = next_bits() >> next_bits() % 64;
        snprintf(text, sizeof text, "%lu.%lue%d", whole, fraction, (int)(next_bits() % 70) - 35);
        check_parse(text);
    }
}

static void rounds_ties_to_even(void)
{
    check_parse("9007199254740993");
    check_parse("9007199254740995");
    check_parse("4503599627370496.5");
    check_parse("4503599627370497.5");
    check_parse("4503599627370496.501");
    check_parse("1.00000000000000011102230246251565404236316680908203125");
    check_parse("1.00000000000000011102230246251565404236316680908203126");
    check_parse("0.000000000000000000000000");
    check_parse("4.9e-324");
}

static void refuses_what_is_not_a_number(void)
{
    static const char *const texts[] = {"",   "-",   ".",    "1e",    "1e+", "e5",
                                        "1 ", "1,5", "0x10", "1e999", "1d5", "1.2.3"};
    double value;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        CHECK(!ts_parse_decimal(ts_text_of(texts[i]), '.', &value));
}

static void formats_in_the_fewest_digits(void)
{
    for (int i = 0; i < TRIALS; i++) {
        const double fraction = (double)(next_bits() >> 11) * 0x1p-53;
        check_format(ldexp(fraction, (int)(next_bits() % 120) - 50));
        check_format((double)(next_bits() % 1000000) / 1000);
    }
    for (int power = -1074; power < 1024; power++) {
        check_format(ldexp(1, power));
        check_format(-nextafter(ldexp(1, power), 0));
    }
}

static void check_integer(int64_t value)
{
    char ours[TS_DECIMAL_ROOM + 1], theirs[TS_DECIMAL_ROOM];
    *ts_format_integer(value, ours) = '\0';
    snprintf(theirs, sizeof theirs, "%lld", (long long)value);
    CHECK(strcmp(ours, theirs) == 0);
}

static void formats_integers_of_every_length(void)
{
    for (uint64_t ten = 1; ten <= INT64_MAX; ten *= 10)
        for (int step = -1; step <= 1; step++) check_integer((int64_t)ten + step);
    for (int bit = 0; bit < 63; bit++) check_integer(-((int64_t)1 << bit));
    check_integer(INT64_MAX);
    check_integer(INT64_MIN);
}

int main(void)
{
    RUN(parses_to_the_nearest_double);
    RUN(rounds_ties_to_even);
    RUN(refuses_what_is_not_a_number);
    RUN(formats_in_the_fewest_digits);
    RUN(formats_integers_of_every_length);
    return check_summary();
}

/* A C test is a program whose main calls RUN on each test and returns check_summary(). */
#ifndef TS_CHECK_H
#define TS_CHECK_H
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

static int checks_failed, tests_passed, tests_failed;

static inline bool check_that(bool holds, const char *text, const char *file, int line)
{
    if (!holds && checks_failed++ < 20) printf("%s:%d: failed: %s\n", file, line, text);
    return holds;
}

static inline void check_near(double expected, double actual, double tolerance, const char *file,
                              int line)
{
    if (fabs(expected - actual) <= tolerance) return;
    char text[128];
    snprintf(text, sizeof text, "%.17g is not within %g of %.17g", actual, tolerance, expected);
    check_that(false, text, file, line);
}

static inline void check_run(void (*test)(void), const char *name)
{
    checks_failed = 0;
    test();
    printf("%s %s\n", checks_failed ? "not ok" : "ok", name);
    *(checks_failed ? &tests_failed : &tests_passed) += 1;
}

static inline int check_summary(void)
{
    return tests_failed > 0 || tests_passed == 0;
}

#define CHECK(condition) check_that(condition, #condition, __FILE__, __LINE__)
#define CHECK_NEAR(expected, actual, tolerance)                                                    \
    check_near(expected, actual, tolerance, __FILE__, __LINE__)
#define RUN(test) check_run(test, #test)
#endif

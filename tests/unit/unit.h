/* cmocka, after the headers that it expects. */
#ifndef UNIT_UNIT_H
#define UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The command has a function of this name. */
#undef fail

#define TEST(name) static void name(void **state __attribute__((unused)))

#endif

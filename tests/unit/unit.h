/* cmocka, after the headers that it expects. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The command has a function of this name. */
#undef fail

#define TEST(name) static void name(void **state __attribute__((unused)))

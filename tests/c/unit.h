/* cmocka, with the headers that it expects first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* annvil has its own */

#include "portable/support.h"

#define USEARCH_FIXTURE(name) FIXTURES "/usearch/" name

#define assert_near(value, expected, tolerance) \
    assert_true(fabs((value) - (expected)) <= (tolerance))

#include "unit.h"

#include "base/text.h"

#include <string.h>

static void small_floats_round_to_the_nearest_and_ties_to_even(void **state) {
    (void)state;
    const small_float *const formats[] = {&FLOAT_F16,  &FLOAT_BF16, &FLOAT_E5M2,
                                          &FLOAT_E4M3, &FLOAT_E3M2, &FLOAT_E2M3};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const small_float *f = formats[i];
        for (uint32_t code = 0; small_float_decode(f, code) < f->largest; code++) {
            const double low = small_float_decode(f, code), high = small_float_decode(f, code + 1);
            const double middle = (low + high) / 2;
            assert_true(low < high && small_float_round(f, low) == low);
            assert_true(small_float_round(f, nextafter(middle, 0)) == low);
            assert_true(small_float_round(f, -nextafter(middle, high)) == -high);
            assert_true(small_float_round(f, middle) == (code % 2 ? high : low));
        }
        assert_true(small_float_round(f, 1e300) == (f->has_infinity ? INFINITY : f->largest));
    }
    assert_true(small_float_decode(&FLOAT_F16, 0x3c00) == 1);
    for (uint32_t half = 0; half < 65536; half++)
        assert_true(half_to_float(half) == small_float_decode(&FLOAT_F16, half) ||
                    (isnan(half_to_float(half)) && isnan(small_float_decode(&FLOAT_F16, half))));
}

static void relative_paths_lead_from_the_folder_to_the_file(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"/usr", "/usr/bin/env", "bin/env"},
        {"/usr/include", "/usr/bin/env", "../bin/env"},
        {"/usr/./bin/", "/usr//bin/env", "env"},
        {"/usr/include/..", "/usr/bin/env", "bin/env"},
        {"/", "/usr/bin", "usr/bin"},
        {".", "./file", "file"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *relative = path_relative(cases[i][0], cases[i][1]);
        assert_string_equal(relative, cases[i][2]);
        free(relative);
    }
}

static void option_structs_can_grow(void **state) {
    (void)state;
    struct {
        uint32_t size, old, new;
    } newer = {sizeof newer, 5, 0};
    struct {
        uint32_t size, old;
    } older = {sizeof older, 6};
    assert_int_equal(options_copy(&older, sizeof older, &newer, NULL), ANNVIL_OK);
    assert_int_equal(older.old, 5);
    newer.new = 1;
    assert_int_equal(options_copy(&older, sizeof older, &newer, NULL), ANNVIL_E_USAGE);
    assert_int_equal(options_copy(&newer, sizeof newer, &older, NULL), ANNVIL_E_USAGE);
    older.size = sizeof older;
    assert_int_equal(options_copy(&newer, sizeof newer, &older, NULL), ANNVIL_OK);
    assert_int_equal(newer.new, 0);
}

#define RESERVED_SET(call) \
    (&(annvil_##call##_options){.size = sizeof(annvil_##call##_options), .reserved = 1})

static void assert_unknown(annvil_status status, const annvil_error *err) {
    assert_int_equal(status, ANNVIL_E_USAGE);
    assert_non_null(strstr(err->message, "does not know"));
}

static void reserved_fields_must_be_zero(void **state) {
    (void)state;
    const float row[2] = {1, 2};
    annvil_vectors *rows;
    annvil_neighbours *truth;
    annvil_record *record;
    annvil_error err;
    assert_int_equal(annvil_vectors_wrap(row, 1, 2, ANNVIL_F32, &rows, &err), ANNVIL_OK);
    const annvil_audit_options audit = {.size = sizeof audit};
    const annvil_truth_options filtered = {
        .size = sizeof filtered, .k = 1, .metric = ANNVIL_L2, .filter = RESERVED_SET(filter)};
    assert_unknown(annvil_truth(rows, rows, &filtered, NULL, &truth, &err), &err);
    assert_unknown(annvil_truth(rows, rows, RESERVED_SET(truth), NULL, &truth, &err), &err);
    assert_unknown(annvil_check(RESERVED_SET(check), NULL, &record, &err), &err);
    assert_unknown(annvil_explain(&audit, RESERVED_SET(explain), NULL, &record, &err), &err);
    assert_unknown(annvil_tune(&audit, RESERVED_SET(tune), NULL, &record, &err), &err);
    assert_unknown(annvil_compare(RESERVED_SET(compare), NULL, &record, &err), &err);
    assert_unknown(annvil_data_fetch("none", RESERVED_SET(data_fetch), NULL, &record, &err), &err);
    annvil_vectors_close(rows);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_floats_round_to_the_nearest_and_ties_to_even),
        cmocka_unit_test(relative_paths_lead_from_the_folder_to_the_file),
        cmocka_unit_test(option_structs_can_grow),
        cmocka_unit_test(reserved_fields_must_be_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "unit.h"

#include "base/path.h"

TEST(collapsing_keeps_what_it_cannot_resolve)
{
    assert_string_equal(collapse_path("/a//b/./../c/"), "/a/c");
    assert_string_equal(collapse_path("/../a"), "/a");
    assert_string_equal(collapse_path("a/../../b"), "../b");
    assert_string_equal(collapse_path("a/.."), ".");
    assert_string_equal(collapse_path("/"), "/");
}

TEST(a_directory_holds_only_whole_names)
{
    assert_true(is_inside("/usr/lib/libc.so", "/usr/lib"));
    assert_true(is_inside("/usr", "/"));
    assert_false(is_inside("/usr/lib64/libc.so", "/usr/lib"));
    assert_false(is_inside("/usr/lib", "/usr/lib"));
    assert_false(is_inside("/usr", ""));
    assert_string_equal(directory_of("/a"), "/");
    assert_string_equal(directory_of("a"), ".");
}

TEST(library_names_come_apart)
{
    assert_string_equal(library_stem("/x.so/libcublas-1a2b3c4d.so.12"), "libcublas");
    assert_string_equal(library_stem("libnvidia-compiler.so.1"), "libnvidia-compiler");
    assert_string_equal(library_stem("lib.solver.so"), "lib.solver");
    assert_string_equal(library_suffix("libcudart.so.12.4"), "12.4");
    assert_null(library_suffix("libcudart.so"));
    assert_true(is_library_name("_C.cpython-311-x86_64-linux-gnu.so"));
    assert_false(is_library_name("libstdc++.so.6.0.30-gdb.py"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collapsing_keeps_what_it_cannot_resolve),
        cmocka_unit_test(a_directory_holds_only_whole_names),
        cmocka_unit_test(library_names_come_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

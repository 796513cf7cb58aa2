/* A root that stands for a directory, and what a root remembers. */
#include "unit.h"

#include "system/elf/file.h"
#include "system/root.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char top[] = "/tmp/cudatrace-root-XXXXXX";

static void make_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int make_tree(void **state __attribute__((unused)))
{
    if (!mkdtemp(top) || chdir(top) || mkdir("image", 0700) || mkdir("image/lib", 0700))
        return -1;
    make_file("image/lib/real", "inside");
    make_file("secret", "outside");
    return symlink("/lib/real", "image/lib/absolute") || symlink("lib", "image/lib64") ||
           symlink("../../secret", "image/lib/escape") || symlink("loop", "image/loop");
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int kind __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
    return remove(path);
}

static int remove_tree(void **state __attribute__((unused)))
{
    return nftw(top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TEST(links_resolve_inside_the_root)
{
    struct root *root = new_root("image");
    assert_string_equal(read_text(root, "/lib64/absolute"), "inside");
    assert_string_equal(real_path(root, "/lib64/absolute"), "/lib/real");
    assert_string_equal(link_target(root, "/lib64/absolute"), "/lib/real");
    assert_string_equal(join(find_paths(root, "/", "lib*/r*"), " "), "/lib/real /lib64/real");
}

TEST(no_path_leads_out_of_the_root)
{
    struct root *root = new_root("image");
    assert_string_equal(read_text(&this_machine, "image/lib/escape"), "outside");
    assert_null(read_text(root, "/lib/escape"));
    assert_null(read_text(root, "/../secret"));
    assert_false(path_exists(root, "/loop"));
}

TEST(a_new_root_looks_again)
{
    struct root *root = new_root("image");
    assert_int_equal(elf_open(root, "/lib/late.so")->state, FILE_MISSING);
    make_file("image/lib/late.so", "");
    assert_int_equal(elf_open(root, "/lib/late.so")->state, FILE_MISSING);
    assert_int_equal(elf_open(new_root("image"), "/lib/late.so")->state, FILE_EMPTY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_resolve_inside_the_root),
        cmocka_unit_test(no_path_leads_out_of_the_root),
        cmocka_unit_test(a_new_root_looks_again),
    };
    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}

#include "unit.h"

#include "base/child.h"
#include "base/json.h"

TEST(versions_compare_as_numbers)
{
    assert_true(compare_versions("535.104.05", "535.86.10") > 0);
    assert_true(compare_versions("12.9", "12.10") < 0);
    assert_true(compare_versions("12.4", "12.4.1") < 0);
    assert_true(compare_versions(NULL, "1") < 0);
    assert_true(compare_versions("99999999999999999999", "1") > 0);
    assert_int_equal(compare_versions("12.4", "12.4.0"), 0);
    assert_int_equal(compare_versions("2.5.1+cu124", "2.5.1"), 0);
}

TEST(version_fields_stop_at_other_text)
{
    assert_string_equal(version_fields("12.4.5.8", 2), "12.4");
    assert_string_equal(version_fields("12", 3), "12");
    assert_string_equal(version_fields("2.36.so", 3), "2.36");
    assert_null(version_fields(NULL, 2));
}

TEST(printable_spells_out_what_a_terminal_would_act_on)
{
    assert_string_equal(printable("caf\xC3\xA9"), "caf\xC3\xA9");
    assert_string_equal(printable("\033[2J\xFF"), "\\x1b[2J\\xff");
    const char right_to_left[] = {'\xE2', '\x80', '\xAE', 0};
    assert_string_equal(printable(right_to_left), "\\xe2\\x80\\xae");
}

static const char *as_the_shell_reads(const char *word)
{
    string_list command = split("/bin/sh -c", " ");
    PUSH(command, format("printf '<%%s>' %s", word));
    return run_child(command, (string_list){0}, NULL, 30).output;
}

TEST(quoted_text_is_one_printable_word_to_the_shell)
{
    static const char *const texts[] = {"",     "a b",     "it's",       "$HOME `id` \\ \" *",
                                        "a\nb", "a\n\n'b", "\n\xC3\xA9", "\033\xFF%s",
                                        "~",    "a\n",     "\n\n"};
    EACH_ROW (text, texts) {
        assert_string_equal(as_the_shell_reads(shell_quote(*text)), format("<%s>", *text));
        assert_string_equal(as_the_shell_reads(shell_word(*text)), format("<%s>", *text));
        assert_string_equal(printable(shell_quote(*text)), shell_quote(*text));
    }
    assert_string_equal(shell_word("/usr/lib:/opt/a-1.0"), "/usr/lib:/opt/a-1.0");
}

TEST(any_bytes_survive_json)
{
    /* The last is a character from the range that stands for raw bytes. */
    static const char *const texts[] = {"plain", "caf\xC3\xA9", "caf\xE9", "\xEF\xBB",
                                        "\xEF\x9E\x80"};
    EACH_ROW (text, texts) {
        const char *written = json_dumps(json_from_text(*text), JSON_ENCODE_ANY);
        assert_non_null(written);
        assert_string_equal(text_of_json(json_loads(written, JSON_DECODE_ANY, NULL)), *text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(versions_compare_as_numbers),
        cmocka_unit_test(version_fields_stop_at_other_text),
        cmocka_unit_test(printable_spells_out_what_a_terminal_would_act_on),
        cmocka_unit_test(quoted_text_is_one_printable_word_to_the_shell),
        cmocka_unit_test(any_bytes_survive_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

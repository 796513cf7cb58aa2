/* What the compiler cannot check in a row. */
#include "unit.h"

#include "base/keywords.h"
#include "base/pattern.h"
#include "diagnose/rules.h"
#include "knowledge/frameworks.h"
#include "knowledge/messages.h"

TEST(no_cause_refines_itself)
{
    for (enum cause cause = NO_CAUSE + 1; cause < CAUSE_COUNT; cause++) {
        enum cause reached[CAUSE_COUNT] = {cause};
        bool is_reached[CAUSE_COUNT] = {0};
        for (size_t next = 0, count = 1; next < count; next++)
            EACH_CAUSE (other, causes[reached[next]].outranks) {
                if (*other == cause)
                    fail("%s refines itself, by way of %s", causes[cause].code,
                         causes[reached[next]].code);
                if (!is_reached[*other])
                    is_reached[reached[count++] = *other] = true;
            }
    }
}

TEST(each_code_names_one_cause)
{
    for (enum cause cause = NO_CAUSE + 1; cause < CAUSE_COUNT; cause++) {
        assert_int_equal(cause_with_code(causes[cause].code), cause);
        assert_true(causes[cause].meaning && causes[cause].fix);
    }
}

TEST(each_cause_has_a_rule_or_a_message)
{
    bool is_used[CAUSE_COUNT] = {[CAUSE_UNEXPLAINED] = true};
    rule_list rules = all_rules();
    EACH (rule, rules)
        is_used[rule->cause] = true;
    for (const struct message *message = messages; message < messages + message_count; message++) {
        EACH_CAUSE (cause, message->suspects.causes)
            is_used[*cause] = true;
        EACH_CAUSE (cause, cuda_status(message->status)->suspects.causes)
            is_used[*cause] = true;
    }
    for (enum cause cause = NO_CAUSE + 1; cause < CAUSE_COUNT; cause++)
        if (!is_used[cause])
            fail("no rule and no message leads to %s", causes[cause].code);
}

static void require_captures(const char *text, const char *pattern)
{
    for (struct search search = search_for("\\{\\w+}", or_else(text, "")); find_next(&search);) {
        const char *name = copy_text(text + search.start + 1, search.end - search.start - 2);
        if (!contains(pattern, format("(?<%s>", name)))
            fail("no capture named %s in %s", name, pattern);
    }
}

/* A pattern that does not compile ends the program, and says why. */
TEST(messages_compile_and_capture_what_they_use)
{
    for (const struct message *message = messages; message < messages + message_count; message++) {
        assert_false(has_match("", message->pattern));
        EACH_ROW (context, message->context)
            assert_false(has_match("", *context));
        assert_non_null(message->source);
        if (!keywords_of(message->pattern).count)
            fail("each alternative needs %d letters in a row: %s", SHORTEST_KEYWORD,
                 message->pattern);
        require_captures(message->summary, message->pattern);
        require_captures(message->library, message->pattern);
        require_captures(message->suspects.how_to_decide, message->pattern);
        EACH_ROW (advice, message->advice)
            require_captures(*advice, message->pattern);
    }
}

TEST(frameworks_have_what_is_required)
{
    for (size_t i = 0; i < framework_kind_count; i++) {
        const struct framework_kind *kind = &framework_kinds[i];
        assert_true(kind->module && kind->packages && kind->directories);
        if (has_match(format("%s %s", kind->packages, kind->cuda_packages), "-(?!\\w])"))
            fail("%s: write _ for - in packages and cuda_packages", kind->title);
        assert_ptr_equal(framework_titled(kind->title), kind);
        assert_false(has_match("", kind->built_for) || has_match("", kind->built_without_cuda));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_cause_refines_itself),
        cmocka_unit_test(each_code_names_one_cause),
        cmocka_unit_test(each_cause_has_a_rule_or_a_message),
        cmocka_unit_test(messages_compile_and_capture_what_they_use),
        cmocka_unit_test(frameworks_have_what_is_required),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

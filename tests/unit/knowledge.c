/* What the compiler cannot check in a row. */
#include "unit.h"

#include "base/pattern.h"
#include "base/pattern_set.h"
#include "diagnose/rules.h"
#include "knowledge/messages.h"

/* If two causes outranked each other, a symptom that both match would get neither. */
TEST(priority_lists_agree_for_each_kind)
{
    for (int bit = 0; bit < 31; bit++)
        for (enum cause one = NO_CAUSE + 1; one < CAUSE_COUNT; one++)
            for (enum cause other = one; other < CAUSE_COUNT; other++)
                if (outranks_for(1 << bit, one, other) && outranks_for(1 << bit, other, one))
                    fail("%s and %s outrank each other", causes[one].code, causes[other].code);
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
    /* The last three come from experiments, and from the run as a whole. */
    bool is_used[CAUSE_COUNT] = {[CAUSE_UNEXPLAINED] = true,
                                 [CAUSE_FLAKY] = true,
                                 [CAUSE_KERNEL_FAULT] = true,
                                 [CAUSE_GPU_NOT_USED] = true};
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(priority_lists_agree_for_each_kind),
        cmocka_unit_test(each_code_names_one_cause),
        cmocka_unit_test(each_cause_has_a_rule_or_a_message),
        cmocka_unit_test(messages_compile_and_capture_what_they_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

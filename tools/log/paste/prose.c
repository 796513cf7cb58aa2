/* Programs print plain sentences too, so no line is dropped unless the text shows an author: by
 * Markdown, or by words such as "I get". Then a sentence outside a code block is the author's,
 * unless it begins as a log line does. Of such a sentence, only the errors that it quotes stay. */
#include "log/paste/prose.h"

#include "base/pattern.h"
#include "knowledge/failures.h"
#include "knowledge/pasted_facts.h"

static bool is_personal(const char *line)
{
    return has_match(line, personal_pattern) && !has_match(line, output_pattern);
}

static bool has_author(string_list lines)
{
    return has_match(FIRST(lines), title_pattern) ||
           ANY(line, lines,
               has_match(line, fence_pattern) || has_match(line, markup_pattern) ||
                   is_personal(line));
}

/* A template may put the author's own words in a code block. */
static bool is_prose(const char *line, bool is_in_block)
{
    if (is_in_block)
        return is_personal(line) && has_match(line, sentence_pattern);
    return !has_match(line, output_pattern) && !has_match(line, chained_pattern) &&
           !has_match(line, "^`++[^`]++`++$") &&
           (has_match(line, sentence_pattern) || has_match(line, markup_pattern) ||
            strchr(line, '`'));
}

void separate_output(struct paste *paste, const char *text)
{
    string_list lines = split(text, "\n"), kept = {0}, quoted = {0}, prose = {0};
    paste->has_author = has_author(lines);
    size_t needed = 0; /* the lines up to the end of the last block with an error */
    bool is_in_block = false, block_has_error = false, follows_frame = false;
    EACH (line, lines) {
        bool is_fence = has_match(line, fence_pattern), is_authors = paste->has_author &&
                                                                     !is_fence && !follows_frame &&
                                                                     is_prose(line, is_in_block);
        is_in_block ^= is_fence;
        follows_frame = !is_fence && has_match(line, frame_pattern);
        block_has_error &= !is_fence && !has_match(line, listing_start_pattern);
        if (is_authors)
            PUSH_ALL(quoted, all_captures(PUSH(prose, line), quotation_pattern, "error"));
        if (is_fence || is_authors)
            continue;
        PUSH(kept, replace_matches(line, "^`++|`++$", ""));
        block_has_error |= has_match(line, marked_error_pattern);
        needed = block_has_error ? kept.count : needed;
    }
    /* What was pasted in full comes last, and so counts as the error that the text ends with. */
    size_t later = needed ? kept.count - needed : 0;
    PUSH_ALL(quoted, kept);
    paste->prose = join(prose, "\n");
    paste->has_complaint = has_match(paste->prose, complaint_pattern);
    paste->output = join(quoted, "\n");
    quoted.count -= later;
    paste->output_to_error = join(quoted, "\n");
}

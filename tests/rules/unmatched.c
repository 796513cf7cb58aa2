/* Prints the pattern of each message that none of the logs has. */
#include "base/files.h"
#include "log/scan.h"

int main(int count, char **arguments)
{
    bool *is_matched = arena_allocate(message_count);
    for (int i = 1; i < count; i++) {
        struct scan scan = scan_log(or_else(read_file(arguments[i], 1 << 20).data, ""));
        EACH (match, scan.matches)
            is_matched[match->message - messages] = true;
    }
    for (size_t i = 0; i < message_count; i++)
        if (!is_matched[i])
            puts(messages[i].pattern);
    return 0;
}

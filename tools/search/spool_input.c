/* Every run must get the same input. With none, a rerun could succeed and write an empty result. */
#include "search/run_once.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define IDLE_MILLISECONDS 500
#define LARGEST_INPUT (256L << 20)

bool is_input_a_pipe(void)
{
    struct stat input;
    return fstat(STDIN_FILENO, &input) == 0 && (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode));
}

static bool has_input_or_end(int milliseconds)
{
    return poll(&(struct pollfd){STDIN_FILENO, .events = POLLIN}, 1, milliseconds) > 0;
}

void spool_input(struct runner *runner)
{
    if (!is_input_a_pipe() || !has_input_or_end(IDLE_MILLISECONDS))
        return;
    FILE *file = tmpfile();
    char chunk[1 << 16];
    long total = 0;
    for (size_t got; file && (got = fread(chunk, 1, sizeof chunk, stdin));)
        if ((total += (long)fwrite(chunk, 1, got, file)) > LARGEST_INPUT)
            fail("--search must replay standard input, and this pipe has more than the limit of "
                 "256 MiB; "
                 "give the command a file");
    if (!file || ferror(stdin) || ferror(file) || fseek(file, 0, SEEK_SET) != 0 ||
        dup2(fileno(file), STDIN_FILENO) < 0)
        fail("cannot keep standard input for the reruns: %s", strerror(errno));
    fclose(file);
    runner->input_position = 0;
}

bool has_lost_input(void)
{
    return is_input_a_pipe() && has_input_or_end(0);
}

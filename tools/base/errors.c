#include "base/errors.h"

#include "base/progress.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

static int failure_status = 2;

void set_failure_status(int status)
{
    failure_status = status;
}

void complain(const char *message)
{
    progress_end();
    fprintf(stderr, "cudatrace: %s\n", printable(message));
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(vformat_text(format, arguments));
    va_end(arguments);
    exit(failure_status);
}

void *check_allocation(void *memory)
{
    if (memory)
        return memory;
    fputs("cudatrace: out of memory\n", stderr);
    exit(failure_status);
}

#include "launch/terminal.h"

#include <fcntl.h>
#include <unistd.h>

struct terminal open_terminal(pid_t program_group)
{
    struct terminal terminal = {open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC), program_group,
                                program_group};
    give_terminal(&terminal, program_group);
    return terminal;
}

bool give_terminal(struct terminal *terminal, pid_t group)
{
    pid_t foreground = tcgetpgrp(terminal->descriptor);
    terminal->owner = group;
    return (foreground == getpgrp() || foreground == terminal->program_group) &&
           tcsetpgrp(terminal->descriptor, group) == 0;
}

void close_terminal(struct terminal *terminal)
{
    give_terminal(terminal, getpgrp());
    close(terminal->descriptor);
}

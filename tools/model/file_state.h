/* What the loader would make of a file. */
#pragma once

enum file_state {
    FILE_OK,
    /* The loader passes over a file in one of these states, and searches on. */
    FILE_MISSING,
    FILE_DANGLING, /* a link to nothing */
    FILE_LINK_LOOP,
    FILE_DENIED,
    FILE_WRONG_CLASS,
    FILE_WRONG_MACHINE,
    /* The loader stops at a file in one of these, and the load fails. */
    FILE_NOT_REGULAR,
    FILE_EMPTY,
    FILE_TEXT,
    FILE_NOT_ELF,
    FILE_TRUNCATED,
    FILE_MALFORMED,
    FILE_NOT_A_LIBRARY,
    FILE_STATE_UNKNOWN,
};

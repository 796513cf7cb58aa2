/* What the loader would make of a file. */
#ifndef MODEL_FILE_STATE_H
#define MODEL_FILE_STATE_H

enum file_state {
    FILE_OK,
    FILE_MISSING,
    FILE_DANGLING, /* a link to nothing */
    FILE_LINK_LOOP,
    FILE_DENIED,
    FILE_WRONG_CLASS, /* the loader passes over all of the above, and these two */
    FILE_WRONG_MACHINE,
    FILE_NOT_REGULAR, /* and stops at the rest */
    FILE_EMPTY,
    FILE_TEXT,
    FILE_NOT_ELF,
    FILE_TRUNCATED,
    FILE_MALFORMED,
    FILE_NOT_A_LIBRARY,
    FILE_STATE_UNKNOWN, /* in a snapshot from a later release */
};

#endif

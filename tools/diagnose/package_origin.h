/* Says where a Python error was raised, and what is known of the packages that it involves. */
#pragma once

#include "model/finding.h"

/* Shows the frame, the package that the error names, and which of the two was installed last. */
void show_origin(struct finding *finding, const struct audit *audit);
/* Shows the innermost line of the user's own files, if the traceback has one. */
void show_caller(struct finding *finding, const struct audit *audit);
/* Writes the whole finding for an error in whose packages no fault was found. */
void describe_python_error(struct finding *finding, const struct audit *audit);
/* Advises the command that shows whether the frameworks in use work without the program. */
void advise_doctor(struct finding *finding);

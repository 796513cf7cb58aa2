/* Lines of evidence, and phrases, that several rules share. */
#pragma once

#include "model/finding.h"

#define MOST_FILES_SHOWN 4
#define SYSTEM_PATHS "/usr/* /lib* /opt/*" /* writing there takes sudo */

/* Shows what the program asked for and did not get, or the error that the driver returned. */
void show_need(struct finding *finding, const struct symptom *symptom);
/* Puts those lines first. It runs after the rule, which may add to the finding's libraries. */
void prepend_need(struct finding *finding);
/* Shows the file, and makes it the culprit. Takes NULL. */
void show_culprit(struct finding *finding, const char *label, const struct library *file);
/* Shows the requester's DT_NEEDED entries. */
void show_links(struct finding *finding, const struct symptom *symptom);
/* Shows where the loader looked. */
void show_search(struct finding *finding, const struct symptom *symptom);
/* Shows the copies other than `chosen`, each with the reason that it was not used. */
void show_other_copies(struct finding *finding, const struct symptom *symptom,
                       const struct library *chosen);
/* Shows which CUDA the symptom's framework was built for. */
void show_framework_build(struct finding *finding, const struct symptom *symptom);
/* Writes the whole finding for a file that the search reaches before `better`. */
void show_shadowing(struct finding *finding, const struct symptom *symptom,
                    const struct library *better);
/* Adds what bears on any cause: quotes from the log, and notes on the process's environment. */
void show_context(struct finding *finding);
/* Shows a compiler's path and version, and why that copy was chosen. Takes NULL. */
void show_tool(struct finding *finding, const char *label, const struct library *tool);
void show_requirement(struct finding *finding, const struct dependency *need);
/* Adds the package that `other` reinstalls to the finding's `fix`, and shows it. Either fix may be
 * NULL. */
void add_reinstall(struct finding *finding, struct fix *fix, const struct fix *other);

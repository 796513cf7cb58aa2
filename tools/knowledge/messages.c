#include "knowledge/messages.h"

#include "knowledge/build_tools.h"
#include "knowledge/failures.h"
#include "knowledge/libraries.h"

#define IN_WORD "[^ '\"`:;,()\\[\\]{}<>=|]"
#define WORD(name) "(?<" name ">" IN_WORD "{1,2048})(?<!\\.)"
/* A WORD for the start of a pattern. (*SKIP) keeps PCRE2 from retrying at each of its letters. */
#define FILE_NAME(name) "(?<" name ">" IN_WORD "++)(*SKIP)"
#define LIBRARY_FILE FILE_NAME("library")
#define SO "\\.so[.\\d]*"
#define VERSION(name) "(?<" name ">\\d+(\\.\\d+)+)"

#define ABOUT_DRIVER .library = DRIVER_SONAME

/* For a message that programs unrelated to CUDA print too. */
#define IN_GPU_LOG                                                                                 \
    .context = {"(?i)cuda|cublas|nvidia|nvml|nvenc|nccl|\\bgpus?\\b|tensorrt|\\[trt]|jax|error "   \
                "802"}

#define OPTIONAL_LIBRARY                                                                           \
    "{library} is optional; its absence does not keep the program off the GPU", ONLY(NOT_INSTALLED)

// clang-format off
const char log_level_pattern[] = "(?<warning>Warning: |\\bwarning: |\\bWARN(ING)?\\b)|"
                            "(?<fatal>(?<=[a-zA-Z])E(rror|xception): |error while loading|symbol lookup error|\\b(fatal|FATAL)\\b|terminate called)";
const char ignored_pattern[] = "\\G[^\\n]{0,100}?\\(ignored\\)";

#define NO_EXCEPTION "(?![^\\n]*[A-Z]\\w*:\\s)"
#define SOME_CODE NO_EXCEPTION "[^\\n]*"
#define NEXT_LINE "\\n([^\\s\\d]*+\\d\\S*+ )*+" /* with that line's timestamp or rank */
#define OPEN_STRING "(?<![^\\s(,=\\[])(?<!\": )[rfb]{0,2}(\"[^\"\\n]*+|'[^'\\n]*+)\\z"
const char open_string_pattern[] = OPEN_STRING;
const char quoted_source_pattern[] =
    "(\", line \\d+,[^\\n]*+\\n(" SOME_CODE "\\n){0,6}" SOME_CODE /* Python's own frames */
    "|\\n(-+> |❱ )?\\d+ " SOME_CODE /* IPython and rich number the lines */
    /* pytest shows whole functions */
    "|\\b(raise [\\w.]+|warnings\\.warn)\\((" NEXT_LINE "f?[\"'][^\\n]*+)*(" NEXT_LINE ")?"
    "|\\b(assert|raise) " SOME_CODE "|\\b(el)?if )" OPEN_STRING;
const char rest_of_traceback_pattern[] = "\", line \\d|(Error|Exception):\\s";

const struct message messages[] = {
/* These come first, since their advice replaces that for Linux. */
#include "knowledge/messages/windows.def"

#include "knowledge/messages/builds.def"
#include "knowledge/messages/frameworks.def"
#include "knowledge/messages/hosts.def"
#include "knowledge/messages/loads.def"
#include "knowledge/messages/noise.def"
#include "knowledge/messages/statuses.def"

/* These come last, since a row for a program's exact words says more. */
#include "knowledge/messages/paraphrases.def"
};
// clang-format on

const struct message missing_plugin_message = {NULL, SYMPTOM_NOT_FOUND, "glibc", OPTIONAL_LIBRARY,
                                               .is_harmless = true};

const struct message complaint_message = {
    NULL, SYMPTOM_MESSAGE, "people",
    "the author says that the GPU is not used, and no output shows why", NO_REASON};

const size_t message_count = COUNT(messages);

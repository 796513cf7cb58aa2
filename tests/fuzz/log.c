#include "bundle/redact.h"
#include "diagnose/diagnose.h"
#include "fuzzer.h"
#include "log/decode.h"
#include "log/gpu_errors.h"
#include "log/paste/paste.h"
#include "log/scan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *log = decode_log((struct bytes){(const char *)data, size});
    REQUIRE(!strchr(normalize_log(log), '\033'));
    size_t kept = size % 2 ? size / 2 : size;
    const struct snapshot *snapshot =
        snapshot_of_paste(shorten_log(unwrap_log(log), kept, earlier_gpu_error(log, kept)));
    render(snapshot, diagnose(snapshot));

    /* The same text as a traced program's error output, and as its driver's log. */
    const struct ending failed = {ENDING_EXIT, 1};
    struct process_group *group =
        NEW(struct process_group, .program = "train", .is_first = true, .ending = failed,
            .run_ending = failed, .machine = NEW(struct machine, 0), .output = log,
            .redirected_output = size % 3 ? NULL : log);
    PUSH(group->driver_errors, parse_driver_error(log));
    struct snapshot *traced = NEW(struct snapshot, .source = SOURCE_TRACE);
    PUSH(traced->groups, group);
    render(traced, diagnose(traced));
    diagnose(with_excerpts(traced));
    arena_reset();
    return 0;
}

#include "collect/collect.h"
#include "diagnose/diagnose.h"
#include "fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct trace *trace = trace_parse((struct bytes){(const char *)data, size});
    REQUIRE(!trace->error || !trace->processes.count);
    if (!trace->error) {
        /* No host has this name, so the files that the input names are never opened. */
        trace->host = "another/host";
        trace->first_pid = trace->processes.count ? trace->processes.items[0]->pid : 0;
        EACH (process, trace->processes)
            has_something_to_report(process);
        const struct snapshot *snapshot =
            collect_trace(new_root(NULL), trace, 0, (variable_list){0});
        render(snapshot, diagnose(snapshot));
    }
    arena_reset();
    return 0;
}

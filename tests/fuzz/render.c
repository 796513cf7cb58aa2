#include "fix/plan.h"
#include "fuzzer.h"
#include "render/report.h"

void render(const struct snapshot *snapshot, finding_list findings)
{
    const struct report *report = report_of(snapshot, plan_fixes(findings));
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    write_text(out, report, false);
    write_markdown(out, report);
    write_html(out, report);
    fclose(out);
    /* No input may send commands to the reader's terminal. */
    REQUIRE(!memchr(text, '\033', size));
    free(text);

    json_t *json = report_to_json(report);
    text = json_dumps(json, JSON_COMPACT);
    REQUIRE(text);
    free(text);
    json_decref(json);
}

#include "explain/explain.h"
#include "fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = normalize_log((struct bytes){(const char *)data, size});
    REQUIRE(strlen(text) <= size && !strpbrk(text, "\n\033"));
    render(NEW(struct snapshot, .source = SOURCE_LOG), explain_text(text));
    arena_reset();
    return 0;
}

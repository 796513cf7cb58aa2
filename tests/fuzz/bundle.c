#include "bundle/storage.h"
#include "diagnose/diagnose.h"
#include "fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *error;
    const struct snapshot *snapshot =
        bundle_parse((struct bytes){(const char *)data, size}, &error);
    REQUIRE(snapshot || *error);
    if (snapshot)
        render(snapshot, diagnose(snapshot));
    arena_reset();
    return 0;
}

#include "diagnose/diagnose.h"
#include "fuzzer.h"
#include "log/decode.h"
#include "log/scan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *log = decode_log((struct bytes){(const char *)data, size});
    REQUIRE(!strchr(plain_log(log), '\033'));
    const struct snapshot *snapshot =
        NEW(struct snapshot, SOURCE_LOG, .log = shorten_log(log, size % 2 ? size / 2 : size));
    render(snapshot, diagnose(snapshot));
    arena_reset();
    return 0;
}

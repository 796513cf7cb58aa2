#include "system/elf/device_code.h"

#include "fuzzer.h"
#include "knowledge/releases.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fatbin *fatbin = new_fatbin((struct bytes){(const char *)data, size}, NULL, 0);
    fatbin_read(fatbin);
    struct device_code code = *fatbin_device_code(fatbin);
    REQUIRE(code.ptx.count <= code.targets.count);
    EACH (target, code.targets)
        target_runs_on(target, 90, NULL);
    EACH (ptx, code.ptx)
        release_of_ptx_version(after(ptx, " "));
    arena_reset();
    return 0;
}

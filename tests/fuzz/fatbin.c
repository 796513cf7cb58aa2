#include "elf/fatbin.h"

#include "cuda/releases.h"
#include "fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct device_code code = fatbin_list((struct bytes){(const char *)data, size});
    REQUIRE(code.ptx.count <= code.targets.count);
    EACH (target, code.targets)
        target_runs_on(target, 90);
    EACH (ptx, code.ptx)
        release_of_ptx_version(after(ptx, " "));
    arena_reset();
    return 0;
}

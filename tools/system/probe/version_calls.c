/* Each library's own word on its version. The encodings differ, and have changed over time. */
#include "knowledge/libraries.h"
#include "knowledge/releases.h"
#include "system/probe/steps.h"

#define OWN_CALLS                                                                                  \
    "libcuda libcudart libcudnn libcudnn_graph libcudnn_ops_infer libnccl libnvrtc libnvJitLink"

bool has_version_call(const char *name)
{
    const struct cuda_library *kind = cuda_library_named(name);
    return kind && (kind->property_call || matches_any(library_stem(name), OWN_CALLS));
}

static const char *decode(int value, int major_unit)
{
    return format("%d.%d.%d", value / major_unit, value % major_unit / 100, value % 100);
}

const char *call_for_version(struct step_state *state, const char *path)
{
    const struct cuda_library *kind = cuda_library_named(path);
    const char *stem = library_stem(path);
    int fields[3] = {0};
    if (kind && kind->property_call) {
        for (int i = 0; i < 3; i++)
            SUBJECT(kind->property_call, i, &fields[i]);
        return fields[0] ? format("%d.%d.%d", fields[0], fields[1], fields[2]) : NULL;
    }
    if (matches_any(stem, "libcuda libcudart")) {
        SUBJECT(equal(stem, "libcuda") ? "cuDriverGetVersion" : "cudaRuntimeGetVersion", fields);
        return release_of_api_version(fields[0]);
    }
    if (matches_any(stem, "libnvrtc libnvJitLink")) {
        SUBJECT(format("%sVersion", stem + strlen("lib")), &fields[0], &fields[1]);
        return fields[0] ? format("%d.%d", fields[0], fields[1]) : NULL;
    }
    if (equal(stem, "libnccl"))
        SUBJECT("ncclGetVersion", fields);
    else
        fields[0] = TRY(state->subject, "cudnnGetVersion", 0);
    return fields[0] >= 1000 ? decode(fields[0], fields[0] >= 10000 ? 10000 : 1000) : NULL;
}

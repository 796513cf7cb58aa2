/* Asks a library for its version, in the probe child. Each has its own function and encoding, and
 * some encodings have changed between releases. */
#include "knowledge/libraries.h"
#include "knowledge/releases.h"
#include "system/probe/steps.h"

#define STEMS_WITH_VERSION_CALL                                                                    \
    "libcuda libcudart libcudnn libcudnn_graph libcudnn_ops_infer libnccl libnvrtc libnvJitLink"

bool has_version_call(const char *name)
{
    const struct cuda_library *kind = cuda_library_named(name);
    return kind &&
           (kind->property_call || matches_any(library_stem(name), STEMS_WITH_VERSION_CALL));
}

static const char *call_for_version(struct step_state *state, const char *path)
{
    const struct cuda_library *kind = cuda_library_named(path);
    const char *stem = library_stem(path);
    int fields[3] = {0};
    if (kind && kind->property_call) {
        for (int i = 0; i < 3; i++)
            CHECK_CALL(kind->property_call, i, &fields[i]);
        return fields[0] ? format("%d.%d.%d", fields[0], fields[1], fields[2]) : NULL;
    }
    if (matches_any(stem, "libcuda libcudart")) {
        CHECK_CALL(equal(stem, "libcuda") ? "cuDriverGetVersion" : "cudaRuntimeGetVersion", fields);
        return release_of_api_version(fields[0]);
    }
    if (matches_any(stem, "libnvrtc libnvJitLink")) {
        CHECK_CALL(format("%sVersion", stem + strlen("lib")), &fields[0], &fields[1]);
        return fields[0] ? format("%d.%d", fields[0], fields[1]) : NULL;
    }
    if (equal(stem, "libnccl"))
        CHECK_CALL("ncclGetVersion", fields);
    else
        fields[0] = CALL(state->library, "cudnnGetVersion", 0);
    /* Both encode MAJOR * unit + MINOR * 100 + PATCH. The unit grew in NCCL 2.9 and in cuDNN 9. */
    int code = fields[0], unit = code >= 10000 ? 10000 : 1000;
    return code >= 1000 ? format("%d.%d.%d", code / unit, code % unit / 100, code % 100) : NULL;
}

void reply_version(struct step_state *state)
{
    const char *version = call_for_version(state, state->path);
    if (version)
        REPLY("version\t%s\n", version);
}

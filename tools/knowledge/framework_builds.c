#include "knowledge/framework_builds.h"

#define PYTORCH_INDEX "https://download.pytorch.org/whl/"
#define MAXWELL_TO_HOPPER "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"
#define TURING_TO_BLACKWELL "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"

static const struct framework_build usual_builds[] = {
#define BUILD(...) {__VA_ARGS__, NULL},
#include "knowledge/published.def"
};

static const struct {
    const char *package, *version, *torch;
    bool takes_newer;
} companions[] = {
#define COMPANION(...) {__VA_ARGS__},
#include "knowledge/published.def"
};

/* PyTorch's own index. Sources: the compatibility and CUDA support matrices in its RELEASE.md; for
 * the device code of 2.5 to 2.7, the table of moi90/pytorch_compute_capabilities, which is taken to
 * hold for the earlier CUDA 11.8 builds too. Later wheels still list CUDA 12.6 in
 * torch/cuda/__init__.py, but its removal was announced for 2.15. */
static const struct {
    const char *first, *last, *cuda, *cudnn, *targets, *glibc;
} pytorch_builds[] = {
    {"2.0", "2.3", "11.8", "8.7", MAXWELL_TO_HOPPER, "2.17"},
    {"2.4", "2.6", "11.8", "9.1", MAXWELL_TO_HOPPER, "2.17"},
    {"2.7", "2.7", "11.8", "9.1", MAXWELL_TO_HOPPER, "2.28"},
    {"2.7", "2.7", "12.8", "9.7", TURING_TO_BLACKWELL, "2.28"},
    {"2.8", "2.14", "12.6", "9.10", MAXWELL_TO_HOPPER, "2.28"},
    {"2.9", "2.10", "13.0", "9.13", TURING_TO_BLACKWELL, "2.28"},
    {"2.11", "2.11", "12.8", "9.17", TURING_TO_BLACKWELL, "2.28"},
};

static void add_pytorch_builds(build_list *builds, const struct framework_build *usual)
{
    const char *series = version_fields(usual->version, 2);
    EACH_ROW (row, pytorch_builds) {
        if (compare_versions(series, row->first) < 0 || compare_versions(series, row->last) > 0)
            continue;
        PUSH(*builds,
             NEW(struct framework_build, usual->title, usual->package, usual->version, row->cuda,
                 row->cudnn, row->targets, usual->first_python, usual->last_python, row->glibc,
                 .tag = format("cu%s", replace_all(row->cuda, ".", ""))));
    }
}

build_list builds_of(const struct framework_kind *kind)
{
    build_list builds = {0};
    EACH_ROW (build, usual_builds)
        if (kind && equal(build->title, kind->title))
            PUSH(builds, build);
    for (size_t i = 0, count = builds.count; i < count; i++)
        if (has_tagged_builds(builds.items[i]->package))
            add_pytorch_builds(&builds, builds.items[i]);
    return builds;
}

struct companion companion_for(const char *package, const char *torch_version)
{
    build_list torches = builds_of(framework_with_package("torch"));
    bool is_known = ANY(build, torches, equal(build->version, torch_version));
    struct companion newest = {0};
    EACH_ROW (row, companions) {
        bool fits = row->takes_newer ? is_known && compare_versions(row->torch, torch_version) <= 0
                                     : equal(row->torch, torch_version);
        if (fits && equal(row->package, package))
            newest = (struct companion){row->version, .is_of_that_release = !row->takes_newer};
    }
    return newest;
}

bool is_companion(const char *package)
{
    EACH_ROW (row, companions)
        if (equal(row->package, package))
            return true;
    return false;
}

bool has_tagged_builds(const char *package)
{
    return matches_any(package, "torch torchvision torchaudio");
}

const char *own_index_url(const char *package, const char *tag)
{
    bool is_known = has_tagged_builds(package) &&
                    matches_any(tag, "cpu cu[0-9][0-9] cu[0-9][0-9][0-9] rocm[0-9].[0-9] xpu");
    return is_known ? format(PYTORCH_INDEX "%s", tag) : NULL;
}

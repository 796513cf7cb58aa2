#include "knowledge/frameworks.h"

#include "base/path.h"
#include "knowledge/framework_builds.h"

#define BUILDS(...)                                                                                \
    (const struct release_series[])                                                                \
    {                                                                                              \
        __VA_ARGS__,                                                                               \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

/* Sources of the builds: TensorFlow's tested build configurations; PyTorch's list of previous
 * versions and its RELEASE.md; ONNX Runtime's CUDA provider table (PyPI builds); the changelogs of
 * CTranslate2 and JAX. */
// clang-format off
const struct framework_kind framework_kinds[] = {
    {"PyTorch", "torch", .packages = "torch", .directories = "torch", .family = "torch pytorch libtorch", .conda_package = "pytorch", .pins_wheels = true,
     .libraries = "libtorch libtorch_* libc10 libc10_* libshm libcaffe2*", .namespaces = "at::* c10::* torch::* caffe2::*",
     .entry_libraries = "torch/lib/libtorch_global_deps.so torch/_C.*.so",
     .build_file = "torch/version.py", .built_for = "\\ncuda[^\\n'\"]*['\"](?<cuda>\\d[^'\"]*)",
     .built_without_cuda = "(?s)^(?!.*\\nhip[^\\n'\"]*['\"]\\d).*\\ncuda[^\\n'\"]*(\\n|$)",
     .builds = BUILDS(
         {"1.0", "1.0", "8.0 9.0 10.0", NULL}, {"1.1", "1.1", "9.0 10.0", NULL}, {"1.2", "1.2", "9.2 10.0", NULL},
         {"1.4", "1.4", "9.2 10.1", NULL}, {"1.5", "1.6", "9.2 10.1 10.2", NULL}, {"1.7", "1.7", "9.2 10.1 10.2 11.0", NULL},
         {"1.8", "1.8", "10.1 10.2 11.1", NULL}, {"1.9", "1.9", "10.2 11.1", NULL}, {"1.10", "1.10", "10.2 11.1 11.3", NULL},
         {"1.11", "1.11", "10.2 11.3", NULL}, {"1.12", "1.12", "10.2 11.3 11.6", "8"}, {"1.13", "1.13", "11.6 11.7", "8"},
         {"2.0", "2.0", "11.7 11.8", "8"}, {"2.1", "2.3", "11.8 12.1", "8"}, {"2.4", "2.5", "11.8 12.1 12.4", "9.1"},
         {"2.6", "2.6", "11.8 12.4 12.6", "9"}, {"2.7", "2.7", "11.8 12.6 12.8", "9"}, {"2.8", "2.8", "12.6 12.8 12.9", "9.10"},
         {"2.9", "2.11", "12.6 12.8 13.0", "9"}, {"2.12", "2.14", "12.6 13.0 13.2", "9"})},
    {"TensorFlow", "tensorflow", .packages = "tensorflow tensorflow_gpu tensorflow_cpu tf_nightly", .directories = "tensorflow tensorflow_core",
     .family = "tensorflow tensorflow-[cg]pu tensorflow-base", .conda_package = "tensorflow",
     .opens = "libcudart libcublas libcublasLt libcufft libcusolver libcusparse libcudnn", .opener = "*/libtensorflow_framework.so.[0-9]",
     .cuda_packages = "tensorflow==[2-9]* tensorflow_gpu tf_nightly==[2-9]*",
     .libraries = "libtensorflow_framework libtensorflow_cc _pywrap_tensorflow_internal", .namespaces = "tensorflow::* tsl::*",
     .entry_libraries = "tensorflow/libtensorflow_framework.so.[0-9] tensorflow/python/_pywrap_tensorflow_internal.so",
     .build_file = "tensorflow/python/platform/build_info.py", .built_for = "\\('cuda_version', '(?<cuda>[^']*)",
     .built_without_cuda = "\\('is_cuda_build', False\\)",
     .builds = BUILDS(
         {"1.0", "1.2", "8.0", "5.1"}, {"1.3", "1.4", "8.0", "6"}, {"1.5", "1.12", "9.0", "7"},
         {"1.13", "2.0", "10.0", "7.4"}, {"2.1", "2.3", "10.1", "7.6"}, {"2.4", "2.4", "11.0", "8.0"},
         {"2.5", "2.11", "11.2", "8.1"}, {"2.12", "2.13", "11.8", "8.6"}, {"2.14", "2.14", "11.8", "8.7"},
         {"2.15", "2.15", "12.2", "8.9"}, {"2.16", "2.17", "12.3", "8.9"}, {"2.18", "2.21", "12.5", "9.3"})},
    {"JAX", "jax", .packages = "jaxlib", .directories = "jaxlib jax_plugins jax_cuda*", .libraries = "libjax_common",
     .family = "jax jaxlib jax-cuda1?-plugin jax-cuda1?-pjrt", .conda_package = "jaxlib",
     .opens = "libcudart libcublas libcufft libcusolver libcusparse libcupti libcudnn", .opener = "*/xla_cuda_plugin.so",
     .cuda_packages = "jax_cuda*_plugin jaxlib==*+cuda*", .cuda_files = "jax_*_plugin",
     .has_cuda_plugin = true,
     .builds = BUILDS(
         {"0.4.8", "0.4.25", "11.8 12", "8"}, {"0.4.26", "0.4.28", "12", "8"}, {"0.4.29", "0.6", "12", "9"},
         {"0.7", "0.10", "12 13", "9"})},
    {"CuPy", "cupy", .packages = "cupy cupy_cuda*", .directories = "cupy cupy_backends cupyx", .family = "cupy cupy-core cupy-cuda*",
     .opens = "libnvrtc libcublas libcurand libcusolver libcusparse", .opener = "*/cupy_backends/cuda/_softlink.*"},
    {"ONNX Runtime", "onnxruntime", .packages = "onnxruntime_gpu onnxruntime", .directories = "onnxruntime",
     .family = "onnxruntime onnxruntime-gpu", .conda_package = "onnxruntime", .needs_wheels_on_path = true,
     .cuda_packages = "onnxruntime_gpu", .cuda_files = "onnxruntime/capi/libonnxruntime_providers_cuda.so",
     .libraries = "libonnxruntime libonnxruntime_providers_shared", .namespaces = "onnxruntime::*",
     .entry_libraries = "onnxruntime/capi/libonnxruntime_providers_shared.so",
     .builds = BUILDS(
         {"1.0", "1.1", "10.0", "7"}, {"1.2", "1.4", "10.1", "7"}, {"1.5", "1.6", "10.2", "8"},
         {"1.7", "1.8", "11.0", "8"}, {"1.9", "1.12", "11.4", "8"}, {"1.13", "1.14", "11.6", "8"},
         {"1.15", "1.18", "11.8", "8"}, {"1.19", "1.26", "12", "9"}, {"1.27", "1.27", "13", "9"})},
    {"CTranslate2", "ctranslate2", .packages = "ctranslate2", .directories = "ctranslate2 ctranslate2.libs", .family = "ctranslate2", .needs_wheels_on_path = true,
     .opens = "libcublas libcudnn_ops_infer libcudnn_ops", .opener = "*/ctranslate2/_ext.*",
     .libraries = "libctranslate2", .namespaces = "ctranslate2::*",
     .builds = BUILDS(
         {"2", "2", "11", NULL}, {"3", "3", "11", "8"}, {"4.0", "4.4", "12", "8"},
         {"4.5", "4.6.2", "12", "9"}, {"4.6.3", "4.6", "12", NULL})},
};
// clang-format on

const size_t framework_kind_count = COUNT(framework_kinds);

const struct framework_kind *framework_titled(const char *title)
{
    EACH_ROW (kind, framework_kinds)
        if (equal(kind->title, title))
            return kind;
    return NULL;
}

const struct framework_kind *framework_owning_path(const char *path)
{
    const char *site = site_packages_of(path);
    const char *directory = site ? until(path + strlen(site) + 1, "/") : NULL;
    EACH_ROW (kind, framework_kinds)
        if (matches_any(directory, kind->directories))
            return kind;
    return NULL;
}

const struct framework_kind *framework_with_package(const char *name)
{
    EACH_ROW (kind, framework_kinds)
        if (matches_any(name, kind->family))
            return kind;
    return NULL;
}

const struct framework_kind *framework_with_library(const char *name)
{
    const char *stem = library_stem(name);
    EACH_ROW (kind, framework_kinds)
        if (matches_any(stem, kind->libraries))
            return kind;
    return NULL;
}

const struct framework_kind *framework_with_symbol(const char *demangled)
{
    demangled = or_else(after(demangled, " for "), demangled); /* "vtable for at::..." */
    EACH_ROW (kind, framework_kinds)
        if (matches_any(demangled, kind->namespaces))
            return kind;
    return NULL;
}

typedef LIST(const struct release_series) release_list;

/* The rows above, and then the published builds that are newer than all of them. */
static release_list releases_of(const struct framework_kind *kind)
{
    release_list releases = {0};
    for (const struct release_series *row = kind ? kind->builds : NULL; row && row->first; row++)
        PUSH(releases, row);
    const struct release_series *last = LAST(releases);
    build_list builds = builds_of(kind);
    EACH (build, builds)
        if (last && compare_versions(version_fields(build->version, 2), last->last) > 0)
            PUSH(releases, NEW(struct release_series, build->version, build->version, build->cuda,
                               version_fields(build->cudnn, 1)));
    return releases;
}

const struct release_series *framework_build_of(const struct framework_kind *kind,
                                                const char *version)
{
    release_list known = releases_of(kind);
    EACH (build, known) {
        const char *shortened = version_fields(version, (int)split(build->last, ".").count);
        if (version && compare_versions(version, build->first) >= 0 &&
            compare_versions(shortened, build->last) <= 0)
            return build;
    }
    return NULL;
}

static bool serves(const char *built_for, const char *installed)
{
    bool by_major = leading_number(installed) >= 11;
    return by_major ? leading_number(built_for) == leading_number(installed)
                    : equal(built_for, installed);
}

bool framework_releases_for(const struct framework_kind *kind, const char *cuda, const char **first,
                            const char **last)
{
    *first = *last = NULL;
    release_list known = releases_of(kind);
    EACH (build, known) {
        string_list releases = split(build->cuda, " ");
        EACH (release, releases) {
            if (serves(release, cuda)) {
                *first = or_else(*first, build->first);
                *last = build->last;
            }
        }
    }
    return *first != NULL;
}

/* Source: ggml-backend-reg.cpp. */
static const struct backend_family backend_families[] = {
    {"ggml", "libggml-cpu libggml-cpu-*",
     "libggml-cuda libggml-vulkan libggml-hip libggml-sycl libggml-opencl",
     "install the package that has its CUDA backend, such as ollama-cuda, or build it with "
     "-DGGML_CUDA=ON"},
};

const struct backend_family *backend_family_of(const char *name)
{
    EACH_ROW (family, backend_families)
        if (matches_any(library_stem(name), family->for_cpus))
            return family;
    return NULL;
}

#include "knowledge/frameworks.h"

#include "base/demangle.h"
#include "base/path.h"
#include "base/pattern.h"

#define USE_OF(module) "(?<![\\w-])" module "[/\\\\]\\w|import " module "\\b"

// clang-format off
const struct framework_kind framework_kinds[] = {
    {"PyTorch", "torch", .packages = "torch", .directories = "torch", .other_packages = "pytorch libtorch", .conda_package = "pytorch", .pins_wheels = true,
     .libraries = "libtorch libtorch_* libc10 libc10_* libshm libcaffe2*", .namespaces = "at::* c10::* torch::* caffe2::*", .c_interface = "aoti_torch_* torch_*",
     .in_output = USE_OF("torch") "|\\btorch\\.cuda\\.|(?i:torch version ?:)|\\bPyTorch(:| installation)|Found GPU ?\\d|Unsloth|ComfyUI|Torch is not able",
     .entry_libraries = "torch/lib/libtorch_global_deps.so torch/_C.*.so",
     .build_file = "torch/version.py", .built_for = "\\ncuda[^\\n'\"]*['\"](?<cuda>\\d[^'\"]*)",
     .built_without_cuda = "(?s)^(?!.*\\nhip[^\\n'\"]*['\"]\\d).*\\ncuda[^\\n'\"]*(\\n|$)"},
    {"TensorFlow", "tensorflow", .packages = "tensorflow-gpu tensorflow tensorflow-cpu tf-nightly", .directories = "tensorflow tensorflow_core",
     .in_output = USE_OF("tensorflow"), .other_packages = "tensorflow-base", .conda_package = "tensorflow",
     .opens = "libcudart libcublas libcublasLt libcufft libcusolver libcusparse libcudnn", .opener = "*/libtensorflow_framework.so.[0-9]",
     .cuda_packages = "tensorflow==[2-9]* tensorflow-gpu tf-nightly==[2-9]*",
     .libraries = "libtensorflow_framework libtensorflow_cc _pywrap_tensorflow_internal", .namespaces = "tensorflow::* tsl::*", .c_interface = "TF_* TFE_*",
     .entry_libraries = "tensorflow/libtensorflow_framework.so.[0-9] tensorflow/python/_pywrap_tensorflow_internal.so",
     .build_file = "tensorflow/python/platform/build_info.py", .built_for = "\\('cuda_version', '(?<cuda>[^']*)",
     .built_without_cuda = "\\('is_cuda_build', False\\)"},
    {"JAX", "jax", .packages = "jaxlib", .directories = "jaxlib jax_plugins jax_cuda*", .libraries = "libjax_common",
     .other_packages = "jax jax-cuda*-plugin jax-cuda*-pjrt", .conda_package = "jaxlib",
     .opens = "libcudart libcublas libcufft libcusolver libcusparse libcupti libcudnn", .opener = "*/xla_cuda_plugin.so",
     .cuda_packages = "jax-cuda*-plugin jaxlib==*+cuda*", .cuda_files = "jax_*_plugin",
     .in_output = USE_OF("jax") "|\\bjax\\._src|\\bjaxlib\\.", .has_cuda_plugin = true},
    {"CuPy", "cupy", .packages = "cupy-cuda* cupy", .directories = "cupy cupy_backends cupyx", .other_packages = "cupy-core", .needs_wheels_on_path = "<14",
     .in_output = USE_OF("cupy") "|\\bcupy_backends", .opens = "libnvrtc libcublas libcufft libcurand libcusolver libcusparse", .opener = "*/cupy_backends/cuda/_softlink.*"},
    {"ONNX Runtime", "onnxruntime", .packages = "onnxruntime-gpu onnxruntime", .directories = "onnxruntime",
     .in_output = USE_OF("onnxruntime") "|\\bonnxruntime(::|_providers)", .conda_package = "onnxruntime", .needs_wheels_on_path = ">=0",
     .cuda_packages = "onnxruntime-gpu", .cuda_files = "onnxruntime/capi/libonnxruntime_providers_cuda.so",
     .libraries = "libonnxruntime libonnxruntime_providers_shared", .namespaces = "onnxruntime::*",
     .entry_libraries = "onnxruntime/capi/libonnxruntime_providers_shared.so"},
    {"CTranslate2", "ctranslate2", .packages = "ctranslate2", .directories = "ctranslate2 ctranslate2.libs", .needs_wheels_on_path = ">=0",
     .opens = "libcublas libcudnn_ops_infer libcudnn_ops", .opener = "*/ctranslate2/_ext.*",
     .in_output = USE_OF("(ctranslate2|faster_whisper)") "|(?i:faster.whisper|whisperx)", .libraries = "libctranslate2", .namespaces = "ctranslate2::*"},
};
// clang-format on

const size_t framework_kind_count = COUNT(framework_kinds);

const struct framework_kind *framework_titled(const char *title)
{
    return FIND_ROW(kind, framework_kinds, equal(kind->title, title));
}

const struct framework_kind *framework_owning_path(const char *path)
{
    const char *directory =
        until(after(path, "/site-packages/") ?: after(path, "/dist-packages/"), "/");
    return FIND_ROW(kind, framework_kinds, matches_any(directory, kind->directories));
}

bool is_package_of(const struct framework_kind *kind, const char *name)
{
    return matches_any(name, kind->packages) || matches_any(name, kind->other_packages);
}

const struct framework_kind *framework_with_package(const char *name)
{
    return FIND_ROW(kind, framework_kinds, is_package_of(kind, name));
}

const struct framework_kind *framework_with_library(const char *name)
{
    const char *stem = library_stem(name);
    return FIND_ROW(kind, framework_kinds, matches_any(stem, kind->libraries));
}

const struct framework_kind *framework_with_symbol(const char *symbol)
{
    if (!starts_with(symbol, "_Z"))
        return FIND_ROW(kind, framework_kinds, matches_any(symbol, kind->c_interface));
    const char *demangled = demangled_name(symbol);
    demangled = or_else(after(demangled, " for "), demangled); /* "vtable for at::..." */
    return FIND_ROW(kind, framework_kinds, matches_any(demangled, kind->namespaces));
}

string_list mangled_prefixes_of(const struct framework_kind *kind)
{
    string_list prefixes = {0};
    EACH (pattern, split(kind->namespaces, " ")) {
        const char *name = until(pattern, ":");
        PUSH(prefixes, format("_ZN%zu%s", strlen(name), name));
        PUSH(prefixes, format("_ZNK%zu%s", strlen(name), name));
    }
    return prefixes;
}

const struct framework_kind *last_framework_in(const char *text)
{
    const struct framework_kind *last = NULL;
    size_t position = 0;
    EACH_ROW (kind, framework_kinds)
        for (struct search search = search_for(kind->in_output, text); find_next(&search);)
            if (search.end > position) {
                position = search.end;
                last = kind;
            }
    return last;
}

bool is_ggml_cpu_backend(const char *name)
{
    return matches_any(library_stem(name), "libggml-cpu libggml-cpu-*");
}

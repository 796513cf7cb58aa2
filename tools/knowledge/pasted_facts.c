#include "knowledge/pasted_facts.h"

#include "base/list.h"

// clang-format off
const struct fact_row fact_rows[] = {
#include "knowledge/pasted_facts.def"
};

/* A processor's own graphics, and a list of options in an issue template, do not count. */
const struct vendor_row vendor_rows[] = {
    {"AMD", "ROCm", "\\d\\+rocm|ROCM used to build PyTorch ?: \\d|(?i:(?<!with |w/ )\\bRadeon(\\(TM\\))? (RX|PRO|VII|\\d)|\\bInstinct|\\b(AMD )?RX ?[4-9]\\d{2,3}(?!\\d)|\\b[679]\\d00 ?XTX?\\b)|\\bMI[123]\\d\\d?[AX]?\\b|"
            "\\bgfx(9\\w\\w|1\\d{3})\\b|HIP error|\\bhipError|No HIP GPUs|found \\d+ ROCm devices|ROCm available: True|detected platform rocm|library=(?i:rocm)|/opt/rocm|(?i:\\bzluda)",
     "(?i)\\bROCm (env|(version\\W+)?\\d)|\\b(on|with|using|in) ROCm|\\bAMD'?s? (GPU|card|graphics|MI ?\\d)|\\bRadeon|DirectML|(\\[ ?[x+] ?\\]|\\bGPU\\W{1,3}) ?AMD\\b(?! Ryzen)"},
    {"Intel", "XPU or SYCL", "Device: xpu|\\d\\+xpu|(?i:Intel(\\(R\\))? (Arc|Data Center GPU)|\\bArc(\\(TM\\))? [AB]\\d{3}\\b)|[Ff]ound \\d+ SYCL devices|detected platform [xh]pu",
     "(?i)\\bIntel(\\(R\\))? (i?GPU|Iris|U?HD|(integrated )?graphics)"},
    {"Apple", "Metal (mps)", "\\bmacOS[- ]\\d|Darwin Kernel|-darwin\\.so|apple-darwin|Apple M\\d|MacBook|ggml_metal_\\w+:|Device: mps|/opt/homebrew/|/Library/Frameworks/Python|\\.dylib\\b|\\bM[1-5] (Pro|Max|Ultra|Mac)",
     "(?i)\\b(mac|macOS|OSX|Apple Silicon)\\b|(?<![:\\w])/Users/"},
    {NULL, "CPU", .mention = "(?i)\\b(I|we) (do not|don't|dont) have (an? |any )?(NVIDIA|CUDA|GPU|graphics card)|\\b(I|we) have no (NVIDIA|GPU)"},
};
// clang-format on

const size_t fact_row_count = COUNT(fact_rows), vendor_row_count = COUNT(vendor_rows);

#define PATTERN(name, text) const char name[] = text;
#include "knowledge/tickets.def"

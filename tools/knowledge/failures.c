/* Sources: the tracebacks of CPython 3.6 to 3.13, libstdc++'s terminate handler, and the errors of
 * PyTorch, JAX, CuPy, ONNX Runtime, vLLM and NCCL. */
#include "knowledge/failures.h"

#include "base/list.h"

#define LIBRARIES "cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|nvrtc|nvjitlink|nccl"
#define GPU                                                                                        \
    "(?<![\\w/-])(cuda(?![:\\w])|cuda\\w*provider|gpus?|nvidia "                                   \
    "(driver|device|card)|nvml|tensorrt|nvcc|" LIBRARIES ")(?![\\w/])"
#define CANNOT "\\b(fail(s|ed|ure)?|unable|cannot|can't|could ?n[o']t|error)\\b"
#define LACKING                                                                                    \
    "(" CANNOT                                                                                     \
    "|\\b(no|not|without|un(available|supported)|missing|require[sd]?|needs?|only supports?)\\b)"
#define BARE_STATUS "[\\w()]+( failed| returned)?(:| =|(?<=ed)) -?\\d+$"

// clang-format off
const struct topic_row topic_rows[] = {
    /* CUDA reports these, but the calling code or one of its kernels caused them. */
    {TOPIC_PROGRAM, "device-side assert|illegal (memory access|instruction was)|misaligned address|invalid device ordinal|invalid configuration argument|"
                "too many resources requested|CUDA_ERROR_(ASSERT|ILLEGAL_|MISALIGNED_|INVALID_DEVICE\\b)|cudaError(Assert|Illegal|Misaligned|InvalidDevice\\b)|"
                "Duplicate GPU detected|to be on the same device"},
    {TOPIC_OTHER_PROCESS, "ChildFailedError|CalledProcessError|nvcc (compilation|preprocessing) of |Error building extension|Ninja build failed|ncclRemoteError|remote process exited|collective operation timeout"},
    {TOPIC_CUDA, "\\b(?i:CUDA|NVML|" LIBRARIES ")[ _]?(?i:(runtime |driver |call |api )?(error|failure|failed))|\\b(?i:" LIBRARIES ")(?i:_STATUS_)|\\bCUFFT_[A-Z_]{6}|"
                 "\\bnccl\\w+(Error|Usage)\\b|\\b(cu|cuda|" LIBRARIES ")[A-Z][a-z]\\w+.{0,80}?\\b(returned|failed|status|error)\\b|GPUassert|CudaAPIError|NVML_SUCCESS ==|\\[TRT\\] \\[E\\]"},
    {TOPIC_CUDA, "DNN library (initialization failed|is not found)|Blas \\w+ launch failed|unable to find an engine to execute|valid cuDNN algorithm|"
                 "no kernel found to launch|PTXAS error|Failed to [\\w ]{1,40} on device cuda"},
    {TOPIC_GPU, "(?i)" LACKING ".{0,60}?" GPU "|" GPU ".{0,60}?" LACKING "|cuda\\.(is_available|device_count)|" CANNOT ".{0,20}?launch\\w* (the |a )?kernel|\\blaunch (failed|error)"},
    {TOPIC_OTHER_PROCESS, "(?i)Process(Exited|Raised)Exception|BrokenP(ipe|rocessPool)|EOFError|returned non-zero|non-zero (exit|status)|(exit(ed)?|return) ?(with )?(code|status)|"
                  "Connection (reset|closed)|see (the )?[\\w ]{0,20}(above|logs?)\\b|\\*\\*\\* .*Error \\d|build stopped|Error building|ld returned|"
                  "\\b(child|worker|subprocess|engine core|command)\\b.{0,60}?\\b(failed(?! to (?!start|init))|died|exited|killed|terminated)"},
    {TOPIC_LOADING, "(?i)" CANNOT ".{0,20}?\\b(load|open|find|import|initiali[sz]|start|creat)\\w*.{0,40}?(librar|plug-?in|backend|extension|runtime|native|symbol|provider|\\bops\\b|\\.so\\b)|"
                    "(librar|plug-?in|backend|extension|runtime\\b|symbol|provider).{0,40}?(" CANNOT "|not (be )?(found|loaded|available)|unavailable|missing)|\\bdl(open|sym)\\b"},
    {TOPIC_UNSPECIFIED, "^(AssertionError|RuntimeError|Exception)(: -?\\d+)?$|^(?![\\w.]+Error: )" BARE_STATUS "|(?i)^\\W*((fatal|error|failed|failure|abort(ed|ing)|exiting)\\W*)+\\d*\\W*$"},
};

const char bug_type_pattern[] = "^(Key|Index|Type|Name|Attribute|ZeroDivision|UnboundLocal|Syntax|Recursion)Error$";
const char vague_type_pattern[] = "^(RuntimeError|Exception|AssertionError)$|Empty$|Timeout";
const char waiting_type_pattern[] = "Empty$|Timeout";
const char gpu_word_pattern[] = "(?i)" GPU;
const char exit_status_pattern[] = "non-zero exit status (?<status>\\d+)";
const char launcher_prefix_pattern[] = "^(\\s++|\\[(rank|default)\\d+\\]:|\\([\\w.]+ pid=\\d+[^)]*\\)|(ERROR|CRITICAL) [\\d-]+ [\\d:]+ \\[[^\\]]*\\]|\\| )++";
const char traceback_pattern[] = "^\\W*Traceback \\(most recent call last\\)";
const char chained_pattern[] = "^((?<implicit>During handling of the above exception)|The above exception was the direct cause)";
const char ignored_traceback_pattern[] = "^(Exception ignored|Error in atexit|--- Logging error)";
const char logged_traceback_pattern[] = "^(.{0,40}[ \\[:-])?(ERROR|WARNING|CRITICAL)\\b";
const char info_line_pattern[] = "(?m)^.{0,60}\\b(INFO|DEBUG)\\b.*";
const char frame_pattern[] = "^File \".*\", line \\d+";
const char exception_pattern[] = "^(?<type>([a-zA-Z_][\\w<>]*\\.)*+_?[A-Z]\\w*(?=: |:?$)|([a-z_]\\w*\\.)++[a-z]\\w*(?=: ))";
const char terminate_pattern[] = "terminate called after throwing an instance of '(?<type>[^']+)'";
const char error_line_pattern[] = "(?i)error|exception|fatal|fail|panic|abort|cannot|can't|could ?n[o']t|unable|invalid|not found|undefined|no such|^" BARE_STATUS;
const char marked_error_pattern[] = "(Error|Exception)\\b|(?i:\\b(error|fatal|failed|panic)\\b)|^\\[?[EF]\\d{4} |: [EF] ";
const char harmless_line_pattern[] = "(?i)warn|\\b(info|debug|note)\\b|^\\[?[IW]\\d{4} |: [IW] |continuing|falling back|fallback|optional|skipping|ignor(ed|ing)|\\.\\.\\.\\]?$";

const char misuse_pattern[] = "device-side assert|CUDA_ERROR_ASSERT|cudaErrorAssert|to be on the same device";
const char kernel_fault_pattern[] = "(?i)illegal|misaligned|invalid configuration|too many resources";
const char frame_place_pattern[] = "^File \"(?<file>.*)\", line (?<line>\\d+)";
const char standard_library_pattern[] = "^<frozen |/lib(64)?/python[\\d.]+t?/(?!(site|dist)-packages/)|(?i)\\\\lib\\\\(?!site-packages\\\\)";
const char installed_file_pattern[] = "(site|dist)-packages[/\\\\]|\\.egg[/\\\\]|/\\.cache/|/torchinductor_|/bin/[^/.]+$";
const char gpu_subject_pattern[] = "(?i)cuda|gpu|accelerator|nvidia|nvml|\\bcu(?-i:[A-Z])|" LIBRARIES;
const char environment_subject_pattern[] = "(?i)import|module|\\.so\\b|\\bdll|librar|version|install|upgrade|driver|device|kernel|compil|internal|backend|plug-?in|extension|symbol|"
                                           "memory|not (available|supported|implemented)|unavailable|unsupported(?! operand)|numpy|torch|\\bjax|\\bxla|triton|tensorflow|onnx|"
                                           "unexpected keyword|positional argument|^AttributeError: (?!'(NoneType|str|bytes|int|float|bool|list|tuple|dict|set|Namespace)' object)";
const char lookup_type_pattern[] = "^(Key|Name|UnboundLocal|FileNotFound|Syntax|Indentation)Error$";
const char python_type_pattern[] = "^(Key|Index|Type|Value|Name|Attribute|ZeroDivision|UnboundLocal|Syntax|Indentation|Recursion|FileNotFound|FileExists|Overflow|Unicode\\w+)Error$|^StopIteration$";
const char shape_error_pattern[] = "(?i)\\b(shapes?|sizes?|dimensions?)\\b";
const char follow_on_pattern[] = "^(Name|UnboundLocal|Index|Assertion)Error|NoneType";
const char gpu_check_type_pattern[] = "^((Runtime|System|OS|ZeroDivision|NotImplemented)Error|Exception)$";
const char thread_traceback_pattern[] = "^Exception in thread ";
const char crash_line_pattern[] = "(?i)segmentation fault|core dumped|bus error|illegal instruction|\\bkilled\\b|\\bsig(segv|abrt|bus|ill|kill)\\b";
const char error_word_pattern[] = "(?i)error|fail|fatal|exception|panic|unable|assert|_status_|cufft_";

const char importing_pattern[] = "-packages/(?<package>\\w+)/.*, in <module>";
const char gpu_tooling_pattern[] = "/(triton/(runtime/build|backends)|torch/utils/cpp_extension|cupy/cuda/compiler|pycuda/compiler|flashinfer/jit)";
const char named_library_pattern[] = "(?i)(?<library>" LIBRARIES ")";
const char hidden_out_of_memory_pattern[] = "_STATUS_(NOT_INITIALIZED|INTERNAL_ERROR|EXECUTION_FAILED)|CUFFT_INTERNAL_ERROR|ncclUnhandledCudaError|Unable to find a valid cuDNN algorithm";
// clang-format on

const size_t topic_row_count = COUNT(topic_rows);

#include "knowledge/releases.h"

/* Sources: the driver table of the CUDA 13.2 release notes, and the release history in the PTX ISA
 * 9.4 manual. A bare number is a driver branch. The last row is the newest CUDA whose driver we
 * know. */
static const struct {
    const char *release, *driver, *new_ptx_version;
} releases[] = {
    {"3.0", "195", "2.0"},        {"3.1", "256", "2.1"},        {"3.2", "260", "2.2"},
    {"4.0", "270", "2.3"},        {"4.1", "285", "3.0"},        {"4.2", "295.41", NULL},
    {"5.0", "304.54", "3.1"},     {"5.5", "319.37", "3.2"},     {"6.0", "331.62", "4.0"},
    {"6.5", "340.21", "4.1"},     {"7.0", "346.46", "4.2"},     {"7.5", "352.31", "4.3"},
    {"8.0", "367.48", "5.0"},     {"9.0", "384.81", "6.0"},     {"9.1", "390.46", "6.1"},
    {"9.2", "396.26", "6.2"},     {"10.0", "410.48", "6.3"},    {"10.1", "418.39", "6.4"},
    {"10.2", "440.33", "6.5"},    {"11.0", "450.51.05", "7.0"}, {"11.1", "455.23", "7.1"},
    {"11.2", "460.27.03", "7.2"}, {"11.3", "465.19.01", "7.3"}, {"11.4", "470.42.01", "7.4"},
    {"11.5", "495.29.05", "7.5"}, {"11.6", "510.39.01", "7.6"}, {"11.7", "515.43.04", "7.7"},
    {"11.8", "520.61.05", "7.8"}, {"12.0", "525.60.13", "8.0"}, {"12.1", "530.30.02", "8.1"},
    {"12.2", "535.54.03", "8.2"}, {"12.3", "545.23.06", "8.3"}, {"12.4", "550.54.14", "8.4"},
    {"12.5", "555.42.02", "8.5"}, {"12.6", "560.28.03", NULL},  {"12.7", "565", "8.6"},
    {"12.8", "570.26", "8.7"},    {"12.9", "575.51.03", "8.8"}, {"13.0", "580.65.06", "9.0"},
    {"13.1", "590.44.01", "9.1"}, {"13.2", "595.45.04", "9.2"}, {"13.3", "610.43.02", "9.3"},
    {"13.4", "615", "9.4"}};

/* Sources: the targets that NVRTC 9.2 to 13.4 accept, and the PTX manual. */
static const struct gpu_row {
    long capability;
    const char *first, *last;
} gpus[] = {{20, "3.0", "8.0"},  {21, "3.2", "8.0"},  {30, "4.2", "10.2"},   {32, "6.0", "10.2"},
            {35, "5.0", "11.8"}, {37, "6.5", "11.8"}, {50, "6.0", "12.9"},   {52, "6.5", "12.9"},
            {53, "7.0", "12.9"}, {60, "8.0", "12.9"}, {61, "8.0", "12.9"},   {62, "8.0", "12.9"},
            {70, "9.0", "12.9"}, {72, "9.1", "12.9"}, {75, "10.0", NULL},    {80, "11.0", NULL},
            {86, "11.1", NULL},  {87, "11.4", NULL},  {88, "13.0", NULL},    {89, "11.8", NULL},
            {90, "11.8", NULL},  {100, "12.8", NULL}, {101, "12.8", "12.9"}, {103, "12.9", NULL},
            {107, "13.4", NULL}, {110, "13.0", NULL}, {120, "12.8", NULL},   {121, "12.9", NULL}};

int newest_known_cuda_major(void)
{
    return leading_number(releases[COUNT(releases) - 1].release);
}

const char *release_of_api_version(long version)
{
    return version >= 1000 ? format("%ld.%ld", version / 1000, version % 1000 / 10) : NULL;
}

const char *release_of_driver(const char *driver_version)
{
    int branch = leading_number(driver_version);
    const char *newest = NULL;
    if (branch > leading_number(releases[COUNT(releases) - 1].driver))
        return NULL;
    EACH_ROW (row, releases)
        if (leading_number(row->driver) <= branch)
            newest = row->release;
    return newest;
}

const char *driver_for_release(const char *release)
{
    EACH_ROW (row, releases)
        if (equal(row->release, version_fields(release, 2)))
            return row->driver;
    return NULL;
}

/* Source: NVIDIA's guide to minor-version compatibility, which from CUDA 13 names only a branch. */
const char *minimum_driver_for_runtime(const char *release)
{
    int major = leading_number(release);
    if (major <= 11)
        return major == 11 ? "450.80.02" : driver_for_release(release);
    const char *driver = driver_for_release(format("%d.0", major));
    return major == 12 ? driver : version_fields(driver, 1);
}

bool driver_runs_runtime(const char *driver_release, const char *runtime_release)
{
    if (leading_number(runtime_release) >= 11)
        return leading_number(driver_release) >= leading_number(runtime_release);
    return compare_versions(driver_release, version_fields(runtime_release, 2)) >= 0;
}

const char *release_of_ptx_version(const char *isa)
{
    EACH_ROW (row, releases)
        if (isa && equal(row->new_ptx_version, isa))
            return row->release;
    return NULL;
}

const char *first_release_for_gpu(long capability)
{
    const struct gpu_row *gpu = FIND_ROW(row, gpus, row->capability == capability);
    return gpu ? gpu->first : NULL;
}

const char *last_release_for_gpu(long capability)
{
    const struct gpu_row *gpu = FIND_ROW(row, gpus, row->capability == capability);
    return gpu ? gpu->last : NULL;
}

bool release_has_dropped_gpu(const char *release, long capability)
{
    const char *last = last_release_for_gpu(capability);
    return last && leading_number(release) > leading_number(last);
}

/* Source: NVIDIA's list of compute capabilities. The others have GeForce cards too. */
bool is_only_in_data_centres(long capability)
{
    return matches_any(format("%ld", capability), "37 80 90 100 103");
}

/* Source: the release notes of cuDNN 9.11. */
const char *first_cudnn_without(long capability)
{
    return capability && capability < 75 ? "9.11" : NULL;
}

/* Source: DEVICE_REQUIREMENT of PyTorch 2.16. */
static bool is_jetson(long capability)
{
    return matches_any(format("%ld", capability), "53 62 72 87");
}

/* CUDA 13 renumbered the Thor GPU from sm_101 to sm_110. */
static long current_number(long capability)
{
    return capability == 101 ? 110 : capability;
}

/* Source: the CUDA programming guide, on binary, PTX and family compatibility.
 * PTX runs on any newer GPU; a cubin, or code for a family ("f"), on newer GPUs of the same major;
 * code for one architecture ("a") on that GPU alone. A Jetson's cubins run on no other GPU, and it
 * runs the others' cubins only from CUDA 13.2. */
bool target_runs_on(const char *target, long capability, const char *cuda)
{
    long built_for = leading_number(after(target, "_"));
    bool is_cubin = starts_with(target, "sm_");
    if (current_number(built_for) == current_number(capability))
        return true;
    bool jetson_differs =
        is_jetson(built_for) || (is_jetson(capability) && compare_versions(cuda, "13.2") < 0);
    if (capability < built_for || ends_with(target, "a") || (is_cubin && jetson_differs))
        return false;
    return (!is_cubin && !ends_with(target, "f")) ||
           current_number(capability) / 10 == current_number(built_for) / 10;
}

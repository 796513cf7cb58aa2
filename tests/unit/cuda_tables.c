#include "unit.h"

#include "knowledge/cuda_tags.h"
#include "knowledge/libraries.h"
#include "knowledge/releases.h"

TEST(a_driver_symbol_matches_only_as_a_whole)
{
    assert_string_equal(release_of_driver_symbol("cuGetProcAddress"), "11.3");
    assert_string_equal(release_of_driver_symbol("cuLaunchKernel_ptsz"), "7.0");
    assert_string_equal(release_of_driver_symbol("cuMemcpy2D_v2_ptds"), "7.0");
    assert_string_equal(release_of_driver_symbol("cuMemAllocAsync_ptsz"), "11.2");
    assert_null(release_of_driver_symbol("cuNothing_ptsz"));
    assert_string_equal(release_of_driver_symbol("cuGetProcAddress_v2"), "12.0");
    assert_null(release_of_driver_symbol("cuGetProc"));
    assert_null(release_of_driver_symbol(""));
}

TEST(device_code_runs_by_its_kind)
{
    assert_true(target_runs_on("sm_80", 86, NULL));
    assert_false(target_runs_on("sm_86", 80, NULL));
    assert_false(target_runs_on("sm_80", 90, NULL));
    assert_true(target_runs_on("compute_80", 120, NULL));
    assert_false(target_runs_on("compute_90", 89, NULL));
    assert_true(target_runs_on("sm_90a", 90, NULL));
    assert_false(target_runs_on("compute_90a", 100, NULL));
    assert_true(target_runs_on("sm_100f", 103, NULL));
    assert_false(target_runs_on("compute_100f", 120, NULL));
    assert_false(target_runs_on("sm_80", 87, "12.6"));
    assert_true(target_runs_on("sm_80", 87, "13.2"));
    assert_true(target_runs_on("compute_80", 87, "12.6"));
    assert_false(target_runs_on("sm_87", 89, "13.2"));
    assert_true(target_runs_on("sm_101", 110, NULL));
    assert_false(target_runs_on("sm_100", 101, NULL));
}

TEST(a_driver_past_the_table_is_unknown)
{
    assert_string_equal(release_of_driver("535.104.05"), "12.2");
    assert_string_equal(release_of_driver(driver_for_release("12.4.1")), "12.4");
    assert_null(release_of_driver("9999.1"));
    assert_null(release_of_driver(NULL));
}

TEST(minor_versions_are_compatible_from_cuda_11)
{
    assert_true(driver_runs_runtime("12.0", "12.8"));
    assert_false(driver_runs_runtime("11.8", "12.0"));
    assert_false(driver_runs_runtime("10.1", "10.2"));
    assert_true(driver_runs_runtime("10.2", "10.2.89"));
}

TEST(a_soname_need_not_name_its_cuda_major)
{
    assert_int_equal(cuda_major_of("libcudart.so.12"), 12);
    assert_int_equal(cuda_major_of("libcufft.so.11"), 12);
    assert_int_equal(cuda_major_of("libcurand.so.10"), 0);
    assert_false(is_cuda_library("libcurl.so.4"));
}

TEST(a_name_is_tagged_with_its_cuda_in_many_ways)
{
    static const char *const tagged[][2] = {{"nvidia-cudnn-cu12", "12"},
                                            {"nvidia-cuda-nvcc-cu12", "12"},
                                            {"2.6.0+cu124", "12.4"},
                                            {"cupy-cuda12x", "12"},
                                            {"cupy-cuda92", "9.2"},
                                            {"jax-cuda13-plugin", "13"},
                                            {"libcudnn9-cuda-12", "12"},
                                            {"/usr/local/cuda-12.4/lib", "12.4"},
                                            {"libbitsandbytes_cuda118.so", "11.8"},
                                            {"cu1310", "13.10"},
                                            {"cu100", "10.0"}};
    EACH_ROW (row, tagged)
        assert_string_equal(cuda_in_name((*row)[0]), (*row)[1]);
    static const char *const untagged[] = {
        NULL, "cpu", "cuda", "libcuda1", "libnvidia-tesla-cuda1", "cudnn9", "icu72", "cu12a"};
    EACH_ROW (name, untagged)
        assert_null(cuda_in_name(*name));
    assert_string_equal(without_cuda_tag("nvidia-cudnn-cu12"), "nvidia-cudnn");
    assert_string_equal(without_cuda_tag("/a_cu12/b_cuda124.so"), "/a/b.so");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_driver_symbol_matches_only_as_a_whole),
        cmocka_unit_test(device_code_runs_by_its_kind),
        cmocka_unit_test(a_driver_past_the_table_is_unknown),
        cmocka_unit_test(minor_versions_are_compatible_from_cuda_11),
        cmocka_unit_test(a_soname_need_not_name_its_cuda_major),
        cmocka_unit_test(a_name_is_tagged_with_its_cuda_in_many_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

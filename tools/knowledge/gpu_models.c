#include "knowledge/gpu_models.h"

#include "base/pattern.h"

#define MODELS(names) "(?i)(?<![a-z\\d])(" names ")(?![a-z\\d])"
#define RTX "(GeForce[ _]?)?[RG]TX[ _-]?"
/* A name as short as T4 is a GPU's only beside one of these words. */
#define BRANDED(names) "(NVIDIA|Tesla|GRID|Quadro)[ _-](" names ")|(" names ") GPUs?"

/* Source: NVIDIA's lists of compute capabilities, for current and for legacy GPUs. A model that was
 * sold with chips of two architectures, such as the GT 730, is left out. */
// clang-format off
const struct gpu_model gpu_models[] = {
    {121, MODELS("GB10|DGX Spark")},
    {120, MODELS(RTX "50[5-9]0( ?(Ti|D))?|50[5-9]0 ?Ti|RTX ?PRO ?\\d{3,4}")},
    {110, MODELS("(Jetson|AGX|NVIDIA) Thor")},
    {103, MODELS("G?B300")},
    {100, MODELS("G?B200|B100")},
    {90, MODELS("G?H[128]00|" BRANDED("H20"))},
    {89, MODELS(RTX "40[5-9]0( ?(Ti|D))?|40[5-9]0 ?Ti|RTX ?\\d{3,4}( SFF)? Ada|L40S?|" BRANDED("L20?Y?|L4"))},
    {87, MODELS("(Jetson|AGX) Orin|Orin (NX|Nano)")},
    {86, MODELS(RTX "(30[5-9]0|2050)( ?Ti)?|30[5-9]0 ?Ti|RTX ?A\\d{3,4}|A[456]000|A10G|MX ?570|" BRANDED("A2|A10|A16|A40"))},
    {80, MODELS("A[18]00|" BRANDED("A30"))},
    {75, MODELS(RTX "(20[678]0|16[356]0)( ?Ti)?|(20[678]0|16[56]0) ?Ti|Quadro RTX ?\\d{4}|TITAN RTX|MX ?[45]50|" BRANDED("T4|T\\d{3,4}"))},
    {72, MODELS("(Jetson|AGX) Xavier|Xavier NX")},
    {70, MODELS("G?V100S?|TITAN V")},
    {62, MODELS("Jetson TX2")},
    {60, MODELS("G?P100")},
    {61, MODELS(RTX "10[5-8]0( ?Ti)?|10[5-8]0 ?Ti|GT ?1030|TITAN Xp|TITAN X \\(Pascal|MX ?(150|2[35]0|3[35]0)|" BRANDED("P40?|P\\d{3,4}"))},
    {53, MODELS("Jetson (Nano|TX1)|Tegra X1")},
    {50, MODELS(RTX "(750( ?Ti)?|[89][56]0M)|9[34]0MX?|MX ?1[13]0|" BRANDED("M10|M(600|1000|2000)M|M(620|1200)|K(620|1200|2200)"))},
    {52, MODELS(RTX "9[5-8][05]M?( ?Ti)?|GTX TITAN X|" BRANDED("M[46]0?|M[2456]000"))},
    {37, MODELS("K80")},
    {35, MODELS(RTX "780( ?Ti)?|GT ?710|TITAN (Black|Z)|" BRANDED("K[24]0[cmsX]?|K(5200|6000)"))},
    {30, MODELS(RTX "(6[5-9]0|7[67]0)( ?Ti)?|" BRANDED("K10|K(420|600|2000|4000|4200|5000)"))},
};
// clang-format on

const size_t gpu_model_count = COUNT(gpu_models);

long capability_of_model(const char *name)
{
    const char *branded = format("NVIDIA %s", name);
    const struct gpu_model *model = FIND_ROW(row, gpu_models, has_match(branded, row->pattern));
    return model ? model->capability : 0;
}

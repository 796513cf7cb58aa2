/* Prints each set of packages that a fix can take from the tables, one on each line:
 * PROCESSOR FIRST_PYTHON LAST_PYTHON GLIBC SPECIFICATION... */
#include "fix/switch_build.h"

#include <stdio.h>
#include <sys/param.h>

#define EXTENSIONS "torchvision torchaudio xformers torchao torchcodec torchtext vllm sglang"

static struct process_group *group_on(const char *processor, int python)
{
    return NEW(struct process_group, .machine = NEW(struct machine, .processor = processor),
               .python = NEW(struct python_environment, .version = format("3.%d", python)));
}

static void print(struct wheel_platform platform, string_list packages)
{
    printf("%s %d %d %s %s\n", platform.processor, platform.first_python, platform.last_python,
           platform.glibc, join(packages, " "));
}

static struct wheel_platform both(struct wheel_platform left, struct wheel_platform right)
{
    return (struct wheel_platform){
        MAX(left.first_python, right.first_python), MIN(left.last_python, right.last_python),
        compare_versions(left.glibc, right.glibc) > 0 ? left.glibc : right.glibc, left.processor};
}

static void print_build(const struct framework_kind *kind, const struct framework_build *build)
{
    struct wheel_platform platform = build->platform;
    const struct framework *absent =
        NEW(struct framework, kind->title, kind->module, "0", .manager = MANAGER_PIP);
    string_list packages =
        switch_build_fix(group_on(platform.processor, platform.first_python), absent, build)
            ->packages.install;
    print(platform, packages);
    EACH (name, split(has_tagged_builds(build->package) ? EXTENSIONS : NULL, " ")) {
        string_list printed = {0};
        for (int python = platform.first_python; python <= platform.last_python; python++) {
            const struct extension_release *release = release_for_torch(
                group_on(platform.processor, python), name, build->version, build->cuda);
            if (release && add_unique(&printed, release->version))
                print(both(platform, release->platform),
                      STRING_LIST(packages.items[0], format("%s==%s", name, release->version)));
        }
    }
}

int main(void)
{
    EACH (processor, STRING_LIST("x86_64", "aarch64"))
        for (size_t i = 0; i < framework_kind_count; i++)
            EACH (build, builds_of(&framework_kinds[i], processor))
                if (!build->tag)
                    print_build(&framework_kinds[i], build);
    return 0;
}

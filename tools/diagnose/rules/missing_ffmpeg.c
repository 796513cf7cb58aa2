/* A package tried each major release of FFmpeg that it accepts, and none was there in full. */
#include "diagnose/rules.h"

#include "query/ffmpeg.h"

static int oldest_first(const void *left, const void *right)
{
    return compare_versions(left, right);
}

static ffmpeg_miss_list misses_of(const struct symptom *symptom)
{
    return symptom->files_not_inspected || !is_ffmpeg_library(symptom->subject)
               ? (ffmpeg_miss_list){0}
               : ffmpeg_misses_like(symptom->group, symptom->fault);
}

static string_list accepted_majors(ffmpeg_miss_list misses)
{
    string_list majors = {0};
    EACH (miss, misses)
        add_unique(&majors, ffmpeg_major_needed_by(miss->requester));
    SORT(majors, oldest_first);
    return majors;
}

static ffmpeg_miss_list misses_for(ffmpeg_miss_list misses, const char *major)
{
    return FILTER(miss, misses, equal(ffmpeg_major_needed_by(miss->requester), major));
}

/* A library of the newest accepted FFmpeg that is on disk in full, but is not searched; or NULL. */
static const struct library *unreached_copy(ffmpeg_miss_list misses)
{
    const struct library *copy = NULL;
    EACH (major, accepted_majors(misses)) {
        ffmpeg_miss_list own = misses_for(misses, major);
        if (own.count && !ANY(miss, own, !best_copy(miss->name, miss->copies)))
            copy = best_copy(own.items[0]->name, own.items[0]->copies);
    }
    return copy;
}

/* With one major there is no choice, and the rules for any library say which file is missing. */
static bool has_unreached_ffmpeg(const struct symptom *symptom)
{
    ffmpeg_miss_list misses = misses_of(symptom);
    return accepted_majors(misses).count > 1 && unreached_copy(misses);
}

/* The majors on disk that the package did not ask for. */
static string_list other_majors(ffmpeg_miss_list misses)
{
    string_list accepted = accepted_majors(misses), others = {0};
    EACH (miss, misses)
        EACH (copy, miss->copies)
            if (is_real_library(copy) && !has_string(accepted, ffmpeg_major_of(soname_of(copy))))
                add_unique(&others, ffmpeg_major_of(soname_of(copy)));
    SORT(others, oldest_first);
    return others;
}

/* Every FFmpeg has libavutil, so a major for which that was found is installed in part. */
static const char *incomplete_major(ffmpeg_miss_list misses)
{
    return FIND(
        major, accepted_majors(misses),
        !ANY(miss, misses_for(misses, major), equal(library_stem(miss->name), "libavutil")) &&
            ANY(miss, misses_for(misses, major),
                ANY(name, miss->requester->needs, equal(library_stem(name), "libavutil"))));
}

static bool lacks_ffmpeg(const struct symptom *symptom)
{
    return accepted_majors(misses_of(symptom)).count > 0;
}

static bool has_other_ffmpeg(const struct symptom *symptom)
{
    ffmpeg_miss_list misses = misses_of(symptom);
    return accepted_majors(misses).count && other_majors(misses).count && !incomplete_major(misses);
}

static bool are_both_ffmpeg(const struct symptom *first, const struct symptom *other)
{
    return is_ffmpeg_library(first->subject) && is_ffmpeg_library(other->subject);
}

static const char *majors_text(string_list majors)
{
    int first = leading_number(FIRST(majors)), last = leading_number(LAST(majors));
    if (majors.count > 2 && last - first + 1 == (int)majors.count)
        return format("%d to %d", first, last);
    return replace_all(join_prose(majors), " and ", " or ");
}

/* The package, or else the file: the files for each major have one directory. */
static const char *user_of(const struct symptom *symptom, string_list majors)
{
    const struct library *requester = symptom->fault->requester;
    if (requester->owners.count)
        return requester->owners.items[0]->name;
    return majors.count > 1 ? base_name(directory_of(requester->path)) : requester_name(symptom);
}

static void explain_unreached_ffmpeg(struct finding *finding, const struct symptom *symptom)
{
    ffmpeg_miss_list misses = misses_of(symptom);
    string_list majors = accepted_majors(misses);
    const struct library *copy = unreached_copy(misses);
    headline(finding, "%s needs FFmpeg %s, and the one in %s is not on the library path",
             user_of(symptom, majors), majors_text(majors), directory_of(copy->path));
    show_search(finding, symptom);
    show_usable_copy(finding, "exists", copy);
    advise(finding,
           COMMAND("export LD_LIBRARY_PATH=\"${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}\"{}",
                   directory_of(copy->path)),
           "add its directory to the library path");
}

static void advise_installing_ffmpeg(struct finding *finding, string_list majors, bool has_other)
{
    const struct python_environment *python = finding->group->python;
    const char *what = format("FFmpeg %s, with its shared libraries", majors_text(majors));
    if (python && python->kind == ENVIRONMENT_CONDA)
        advise(finding,
               conda_fix(python->prefix, STRING_LIST(format("ffmpeg>=%s,<%d", FIRST(majors),
                                                            leading_number(LAST(majors)) + 1))),
               "install %s", what);
    else if (finding->group->machine->system_installer == SYSTEM_INSTALLER_APT && !has_other &&
             majors.count > 1)
        advise_system_package(finding, "ffmpeg", NULL, what);
    else
        advise(finding, NULL, "install %s; a static ffmpeg program is not enough", what);
}

static void explain_missing_ffmpeg(struct finding *finding, const struct symptom *symptom)
{
    ffmpeg_miss_list misses = misses_of(symptom);
    string_list majors = accepted_majors(misses), others = other_majors(misses), lacking = {0};
    const char *need = format("%s needs FFmpeg %s", user_of(symptom, majors), majors_text(majors)),
               *incomplete = incomplete_major(misses);
    if (incomplete) {
        EACH (miss, misses_for(misses, incomplete))
            add_unique(&lacking, miss->name);
        headline(finding, "%s, and the FFmpeg %s that is installed lacks %s", need, incomplete,
                 join_prose(lacking));
    } else if (others.count) {
        headline(finding, "%s, and only FFmpeg %s is installed", need, join_prose(others));
    } else {
        headline(finding, "%s, which is not installed", need);
    }
    show_search(finding, symptom);
    advise_installing_ffmpeg(finding, majors, !incomplete && others.count);
}

const struct rule missing_ffmpeg_rules[] = {
    RULE(NOT_ON_PATH, SYMPTOM_NOT_FOUND, has_unreached_ffmpeg, explain_unreached_ffmpeg,
         are_both_ffmpeg),
    RULE(VERSION_NOT_INSTALLED, SYMPTOM_NOT_FOUND, has_other_ffmpeg, explain_missing_ffmpeg,
         are_both_ffmpeg),
    RULE(NOT_INSTALLED, SYMPTOM_NOT_FOUND, lacks_ffmpeg, explain_missing_ffmpeg, are_both_ffmpeg),
    {0},
};

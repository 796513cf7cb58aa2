#include "query/ffmpeg.h"

/* From FFmpeg 4 on, each major adds one to these sonames, though not always to libswresample's.
 * Source: what torchcodec 1.0's files for FFmpeg 4 to 9 link to. */
static const struct {
    const char *stems;
    int in_ffmpeg_4;
} sonames[] = {{"libavutil", 56},
               {"libavcodec libavformat libavdevice", 58},
               {"libavfilter", 7},
               {"libswscale", 5}};

bool is_ffmpeg_library(const char *name)
{
    const char *stem = library_stem(name);
    return equal(stem, "libswresample") || FIND_ROW(row, sonames, matches_any(stem, row->stems));
}

const char *ffmpeg_major_of(const char *soname)
{
    int number = leading_number(library_suffix(soname));
    EACH_ROW (row, sonames)
        if (matches_any(library_stem(soname), row->stems) && number >= row->in_ffmpeg_4)
            return format("%d", 4 + number - row->in_ffmpeg_4);
    return NULL;
}

const char *ffmpeg_major_needed_by(const struct library *file)
{
    const char *soname = FIND(name, file->needs, ffmpeg_major_of(name));
    return soname ? ffmpeg_major_of(soname) : NULL;
}

static bool is_ffmpeg_miss(const struct fault *fault)
{
    return fault->kind == FAULT_NOT_FOUND && fault->name && is_ffmpeg_library(fault->name);
}

static bool are_side_by_side(const struct library *left, const struct library *right)
{
    return left->path && right->path && equal(directory_of(left->path), directory_of(right->path));
}

ffmpeg_miss_list ffmpeg_misses_like(const struct process_group *group, const struct fault *fault)
{
    ffmpeg_miss_list misses = {0};
    EACH (other, group->faults)
        if (is_ffmpeg_miss(other) && are_side_by_side(other->requester, fault->requester))
            PUSH(misses, other);
    return misses;
}

bool has_found_other_ffmpeg(const struct process_group *group, const struct fault *fault)
{
    if (!is_ffmpeg_miss(fault) || !ffmpeg_major_needed_by(fault->requester))
        return false;
    /* A file that found its FFmpeg has loaded, or has failed for another reason. */
    library_list files = FILTER(file, group->libraries, are_side_by_side(file, fault->requester));
    EACH (other, group->faults)
        if (!is_ffmpeg_miss(other) && are_side_by_side(other->requester, fault->requester))
            PUSH(files, other->requester);
    ffmpeg_miss_list misses = ffmpeg_misses_like(group, fault);
    EACH (file, files) {
        const char *major = ffmpeg_major_needed_by(file);
        if (major && !ANY(miss, misses, equal(ffmpeg_major_needed_by(miss->requester), major)))
            return true;
    }
    return false;
}

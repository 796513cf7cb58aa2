/* FFmpeg's libraries. torchcodec and torchaudio have a file for each major release of FFmpeg, and
 * try them in turn, so their failed loads are all one need. */
#pragma once

#include "model/snapshot.h"

bool is_ffmpeg_library(const char *name);
/* "6" of "libavcodec.so.60". NULL for another library, or a soname that does not show it. */
const char *ffmpeg_major_of(const char *soname);
/* The major that a file links to, or NULL. */
const char *ffmpeg_major_needed_by(const struct library *file);
/* The loads that lacked a library of FFmpeg for a file beside the fault's requester. */
typedef LIST(struct fault) ffmpeg_miss_list;
ffmpeg_miss_list ffmpeg_misses_like(const struct process_group *group, const struct fault *fault);
/* True if the fault is a missing FFmpeg, and a file beside its requester found all of another. */
bool has_found_other_ffmpeg(const struct process_group *group, const struct fault *fault);

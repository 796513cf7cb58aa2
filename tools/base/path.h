/* Path names as text. Nothing here touches the disk. */
#pragma once

#include "base/text.h"

/* Both give "" for NULL. */
const char *base_name(const char *path) NONNULL_RESULT;
const char *directory_of(const char *path) NONNULL_RESULT;
const char *path_join(const char *directory, const char *name) NONNULL_RESULT;
const char *absolute_path(const char *working_directory, const char *path) NONNULL_RESULT;
/* Drops "." and "..", and repeated or final slashes. Wrong where ".." follows a link. */
const char *collapse_path(const char *path) NONNULL_RESULT;
bool is_inside(const char *path, const char *directory);
/* The site-packages or dist-packages directory that holds the path, or NULL. */
const char *site_packages_of(const char *path);

/* "libcublas" of "/x/libcublas-1a2b3c4d.so.12". */
const char *library_stem(const char *path) NONNULL_RESULT;
/* "12.4" of "libfoo.so.12.4", or NULL. */
const char *library_suffix(const char *path);
bool is_library_name(const char *name);

/* How paths are written, without a look at any disk. On Windows both / and \ separate names. */
#ifndef VXM_BASE_PATH_TEXT_H
#define VXM_BASE_PATH_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#if defined(_WIN32)
#define VXM_SEPARATORS "/\\"
#define VXM_HAS_DRIVES true
#else
#define VXM_SEPARATORS "/"
#define VXM_HAS_DRIVES false
#endif

#if defined(__linux__)
#define VXM_NAMES_IGNORE_CASE false
#else
#define VXM_NAMES_IGNORE_CASE true
#endif

bool vxm_is_separator(char letter);
/* The length of "/", "C:\", "C:" or "\\server\share\" at the start; 0 for a path from the working folder. */
size_t vxm_path_root_length(const char *path);
/* Whether it starts with http://, https:// or s3://. */
bool vxm_is_address(const char *path);
/* What follows the last separator, and so nothing if the path ends with one. */
const char *vxm_path_name(const char *path);
/* Cuts separators off the end, but not off a root. */
void vxm_path_trim(char *path);
/* The first colon that may start the name of a dataset, which a drive's does not; or NULL. */
char *vxm_path_colon(const char *path);
/* The name of the dataset after that colon. It gets its slashes back, which Python's pathlib turns on Windows. */
char *vxm_member_after(char *colon);
/* The first dot in the name of a file, whatever its folders are called; else the end. */
const char *vxm_first_dot(const char *path);
/* Changes the case of letters, so that two paths are equal if the system takes them for the same. */
void vxm_path_fold(char *path);
bool vxm_same_name(const char *one, const char *other);

#endif

/* Where Linux and macOS differ. linux.c and darwin.c also hold those calls of base/os.h and base/system.h that do. */
#ifndef VXM_BASE_POSIX_FLAVOUR_H
#define VXM_BASE_POSIX_FLAVOUR_H

#include <stdbool.h>
#include <stddef.h>

/* Fields of struct stat. */
#if defined(__APPLE__)
#define VXM_MODIFIED st_mtimespec
#define VXM_CHANGED st_ctimespec
#else
#define VXM_MODIFIED st_mtim
#define VXM_CHANGED st_ctim
#endif

bool vxm_posix_is_in_memory(const char *folder);
void vxm_posix_ask_for_huge_pages(void *pages, size_t bytes);

#endif

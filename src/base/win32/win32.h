/* What the files of this folder share. They use only the wide calls, since the code page belongs to the program that
 * has loaded the library. */
#ifndef VXM_BASE_WIN32_WIN32_H
#define VXM_BASE_WIN32_WIN32_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "base/system.h"

#define VXM_SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

typedef struct vxm_wide_path {
    wchar_t text[VXM_PATH_SIZE + 8];
} vxm_wide_path;

/* The absolute path with the prefix \\?\, which lifts the limit of 260 letters. Returns 0 or a cause. */
int vxm_win32_widen(const char *path, vxm_wide_path *wide);
bool vxm_win32_narrow(const wchar_t *wide, char *text, size_t size);

/* 0 if a call succeeded, and else the cause of this thread's last error. */
int vxm_win32_cause(bool succeeded);
/* Opens a file or a folder that exists. */
int vxm_win32_open(const char *path, DWORD access, DWORD sharing, DWORD flags, HANDLE *handle);

#endif

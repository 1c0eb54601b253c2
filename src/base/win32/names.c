/* Paths and error codes, between our spelling and that of Windows. */
#include "base/win32/win32.h"

#include <errno.h>
#include <string.h>
#include <wchar.h>

#define LONG_PREFIX L"\\\\?\\"
#define LONG_NETWORK_PREFIX L"\\\\?\\UNC\\"
enum { LONG_LENGTH = 4, LONG_NETWORK_LENGTH = 8 };

int vxm_win32_cause(bool succeeded)
{
    static const struct {
        DWORD code;
        int cause;
    } causes[] = {{ERROR_FILE_NOT_FOUND, ENOENT},
                  {ERROR_PATH_NOT_FOUND, ENOENT},
                  {ERROR_INVALID_DRIVE, ENOENT},
                  {ERROR_DELETE_PENDING, ENOENT},
                  {ERROR_ACCESS_DENIED, EACCES},
                  {ERROR_WRITE_PROTECT, EROFS},
                  {ERROR_SHARING_VIOLATION, VXM_IN_USE},
                  {ERROR_LOCK_VIOLATION, VXM_IN_USE},
                  {ERROR_USER_MAPPED_FILE, VXM_IN_USE},
                  {ERROR_FILE_EXISTS, EEXIST},
                  {ERROR_ALREADY_EXISTS, EEXIST},
                  {ERROR_DISK_FULL, ENOSPC},
                  {ERROR_HANDLE_DISK_FULL, ENOSPC},
                  {ERROR_DISK_QUOTA_EXCEEDED, ENOSPC},
                  {ERROR_FILE_TOO_LARGE, EFBIG},
                  {ERROR_DIRECTORY, ENOTDIR},
                  {ERROR_DIR_NOT_EMPTY, ENOTEMPTY},
                  {ERROR_INVALID_NAME, VXM_BAD_NAME},
                  {ERROR_NO_UNICODE_TRANSLATION, VXM_BAD_NAME},
                  {ERROR_FILENAME_EXCED_RANGE, ENAMETOOLONG},
                  {ERROR_INSUFFICIENT_BUFFER, ENAMETOOLONG},
                  {ERROR_INVALID_FUNCTION, ENOSYS},
                  {ERROR_NOT_SUPPORTED, ENOSYS}};
    const DWORD code = GetLastError();
    if (succeeded)
        return 0;
    for (int i = 0; i < VXM_COUNT(causes); i++) {
        if (causes[i].code == code)
            return causes[i].cause;
    }
    return code && code <= INT_MAX ? -(int)code : EIO;
}

vxm_phrase vxm_sys_cause_text(int cause)
{
    wchar_t wide[100];
    vxm_phrase phrase;
    if (cause > 0)
        return vxm_phrase_of("%s", strerror(cause));
    DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL, (DWORD)-cause, 0,
                                  wide, VXM_COUNT(wide), NULL);
    while (length && wcschr(L". \r\n", wide[length - 1]))
        wide[--length] = L'\0';
    if (length && vxm_win32_narrow(wide, phrase.text, sizeof phrase.text))
        return phrase;
    return vxm_phrase_of("Windows error %d", -cause);
}

bool vxm_win32_narrow(const wchar_t *wide, char *text, size_t size)
{
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, (int)size, NULL, NULL) > 0;
}

static int full_path(const char *path, wchar_t full[VXM_PATH_SIZE])
{
    wchar_t typed[VXM_PATH_SIZE];
    if (!*path)
        return ENOENT;
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, typed, VXM_PATH_SIZE))
        return vxm_win32_cause(false);
    const DWORD length = GetFullPathNameW(typed, VXM_PATH_SIZE, full, NULL);
    return length < VXM_PATH_SIZE ? vxm_win32_cause(length > 0) : ENAMETOOLONG;
}

/* A colon would name a hidden stream within another file, and the others are wildcards or forbidden. */
int vxm_win32_widen(const char *path, vxm_wide_path *wide)
{
    wchar_t full[VXM_PATH_SIZE] = L"";
    if (strpbrk(path + vxm_path_root_length(path), "<>:\"|?*"))
        return VXM_BAD_NAME;
    const int cause = full_path(path, full);
    if (cause)
        return cause;
    const bool rooted_twice = full[0] == L'\\' && full[1] == L'\\';
    if (rooted_twice && full[2] == L'.' && !vxm_is_separator(*path)) /* nul.tif, con.tif */
        return VXM_BAD_NAME;
    if (rooted_twice && (full[2] == L'?' || full[2] == L'.') && full[3] == L'\\')
        wcscpy(wide->text, full);
    else if (rooted_twice)
        wcscat(wcscpy(wide->text, LONG_NETWORK_PREFIX), full + 2);
    else
        wcscat(wcscpy(wide->text, LONG_PREFIX), full);
    return 0;
}

/* Without a prefix, and with / between names. */
static int plain_path(wchar_t *wide, char path[VXM_PATH_SIZE])
{
    if (wcsncmp(wide, LONG_NETWORK_PREFIX, LONG_NETWORK_LENGTH) == 0) {
        wide += LONG_NETWORK_LENGTH - 2;
        wide[0] = L'\\';
    } else if (wcsncmp(wide, LONG_PREFIX, LONG_LENGTH) == 0 && wide[LONG_LENGTH] && wide[LONG_LENGTH + 1] == L':') {
        wide += LONG_LENGTH;
    }
    for (wchar_t *slash = wcschr(wide, L'\\'); slash; slash = wcschr(slash, L'\\'))
        *slash = L'/';
    return vxm_win32_cause(vxm_win32_narrow(wide, path, VXM_PATH_SIZE));
}

int vxm_sys_absolute(const char *path, char absolute[VXM_PATH_SIZE])
{
    wchar_t full[VXM_PATH_SIZE] = L"";
    const int cause = full_path(path, full);
    return cause ? cause : plain_path(full, absolute);
}

/* Some RAM disks and mounted clouds cannot name their files. */
int vxm_sys_resolve(const char *path, char resolved[VXM_PATH_SIZE])
{
    wchar_t final[VXM_PATH_SIZE];
    HANDLE handle;
    const int cause = vxm_win32_open(path, FILE_READ_ATTRIBUTES, VXM_SHARE_ALL, 0, &handle);
    if (cause)
        return cause;
    const DWORD length = GetFinalPathNameByHandleW(handle, final, VXM_PATH_SIZE, VOLUME_NAME_DOS);
    CloseHandle(handle);
    return length && length < VXM_PATH_SIZE ? plain_path(final, resolved) : vxm_sys_absolute(path, resolved);
}

/* With the prefix, the library could not join names by /, so only a path that needs it gets it. */
vxm_status vxm_path_for_library(vxm_owner *owner, const char *path, char **spelt)
{
    vxm_wide_path wide;
    char text[VXM_PATH_SIZE];
    const bool is_long = vxm_win32_widen(path, &wide) == 0 && wcslen(wide.text) >= MAX_PATH &&
                         vxm_win32_narrow(wide.text, text, sizeof text);
    return vxm_own_text(owner, spelt, "%s", is_long ? text : path);
}

void vxm_path_fold(char *path)
{
    wchar_t wide[VXM_PATH_SIZE];
    char folded[VXM_PATH_SIZE];
    const int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, VXM_PATH_SIZE);
    if (length && LCMapStringEx(LOCALE_NAME_INVARIANT, LCMAP_UPPERCASE, wide, length, wide, length, NULL, NULL, 0) &&
        vxm_win32_narrow(wide, folded, strlen(path) + 1))
        memcpy(path, folded, strlen(folded) + 1);
}

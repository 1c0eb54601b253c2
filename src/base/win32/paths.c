/* The calls of base/system.h that take a path, on Windows. */
#include "base/random.h"
#include "base/win32/win32.h"

#include <aclapi.h>
#include <errno.h>
#include <string.h>
#include <wchar.h>

/* Virus scanners and indexers open each new file for a moment, and it cannot be moved or removed meanwhile. */
enum { PATIENCE_MILLISECONDS = 500 };
/* Of Windows 10 from 1607, on NTFS: the name is given up at once, even while others have the file open. */
enum { REMOVE_AS_POSIX = 21, RENAME_AS_POSIX = 22, AT_ONCE = 3 };

int vxm_win32_open(const char *path, DWORD access, DWORD sharing, DWORD flags, HANDLE *handle)
{
    vxm_wide_path wide;
    const int cause = vxm_win32_widen(path, &wide);
    *handle = INVALID_HANDLE_VALUE;
    if (cause)
        return cause;
    *handle = CreateFileW(wide.text, access, sharing, NULL, OPEN_EXISTING, flags | FILE_FLAG_BACKUP_SEMANTICS, NULL);
    return vxm_win32_cause(*handle != INVALID_HANDLE_VALUE);
}

static uint64_t nanoseconds(LARGE_INTEGER since_1601)
{
    return 100 * ((uint64_t)since_1601.QuadPart - UINT64_C(116444736000000000));
}

/* WebDAV and mounted clouds number every file 0. */
static uint64_t number_by_name(HANDLE handle)
{
    wchar_t name[VXM_PATH_SIZE];
    uint64_t number = 0;
    const DWORD length = GetFinalPathNameByHandleW(handle, name, VXM_PATH_SIZE, VOLUME_NAME_NONE | FILE_NAME_OPENED);
    for (DWORD i = 0; i < length && length < VXM_PATH_SIZE; i++)
        number = vxm_scramble(number + towupper(name[i]));
    return number;
}

static bool is_link(HANDLE handle)
{
    FILE_ATTRIBUTE_TAG_INFO tag;
    return GetFileInformationByHandleEx(handle, FileAttributeTagInfo, &tag, sizeof tag) &&
           IsReparseTagNameSurrogate(tag.ReparseTag);
}

int vxm_sys_look_at(vxm_handle handle, vxm_sys_facts *facts)
{
    const HANDLE file = (HANDLE)handle;
    BY_HANDLE_FILE_INFORMATION found;
    FILE_BASIC_INFO times;
    *facts = (vxm_sys_facts){.kind = VXM_SYS_DEVICE};
    if (GetFileType(file) != FILE_TYPE_DISK)
        return 0;
    if (!GetFileInformationByHandle(file, &found) ||
        !GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times))
        return vxm_win32_cause(false);
    const uint64_t number = (uint64_t)found.nFileIndexHigh << 32 | found.nFileIndexLow;
    *facts =
        (vxm_sys_facts){found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? VXM_SYS_FOLDER : VXM_SYS_FILE,
                        {found.dwVolumeSerialNumber, number && number != UINT64_MAX ? number : number_by_name(file)},
                        (int64_t)found.nFileSizeHigh << 32 | found.nFileSizeLow,
                        nanoseconds(times.LastWriteTime),
                        nanoseconds(times.ChangeTime)};
    return 0;
}

int vxm_sys_look(const char *path, bool follow_link, vxm_sys_facts *facts)
{
    HANDLE handle;
    int cause = vxm_win32_open(path, FILE_READ_ATTRIBUTES, VXM_SHARE_ALL,
                               follow_link ? 0 : FILE_FLAG_OPEN_REPARSE_POINT, &handle);
    if (cause)
        return cause;
    cause = vxm_sys_look_at((vxm_handle)handle, facts);
    if (!follow_link && is_link(handle))
        facts->kind = VXM_SYS_LINK;
    CloseHandle(handle);
    return cause;
}

/* Ends it with a backslash, and then with `name`. */
static int widen_folder(const char *folder, const wchar_t *name, vxm_wide_path *wide)
{
    const int cause = vxm_win32_widen(folder, wide);
    if (cause)
        return cause;
    const size_t length = wcslen(wide->text);
    if (length + wcslen(name) + 2 > VXM_PATH_SIZE)
        return ENAMETOOLONG;
    wcscat(wcscat(wide->text, wide->text[length - 1] == L'\\' ? L"" : L"\\"), name);
    return 0;
}

int vxm_sys_list(const char *folder, bool (*each)(void *state, const char *name), void *state)
{
    vxm_wide_path wide;
    WIN32_FIND_DATAW entry;
    int cause = widen_folder(folder, L"*", &wide);
    if (cause)
        return cause;
    const HANDLE listing =
        FindFirstFileExW(wide.text, FindExInfoBasic, &entry, FindExSearchNameMatch, NULL, FIND_FIRST_EX_LARGE_FETCH);
    if (listing == INVALID_HANDLE_VALUE)
        return vxm_win32_cause(GetLastError() == ERROR_FILE_NOT_FOUND); /* an empty drive has not even "." */
    for (bool more = true; more;) {
        char name[3 * MAX_PATH];
        vxm_win32_narrow(entry.cFileName, name, sizeof name);
        more = strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || each(state, name);
        if (more && !FindNextFileW(listing, &entry)) {
            cause = vxm_win32_cause(GetLastError() == ERROR_NO_MORE_FILES);
            more = false;
        }
    }
    FindClose(listing);
    return cause;
}

int vxm_sys_disk(const char *folder, vxm_disk *disk)
{
    vxm_wide_path wide;
    ULARGE_INTEGER free_bytes, all_bytes;
    HANDLE handle;
    int cause = vxm_win32_open(folder, FILE_ADD_FILE, VXM_SHARE_ALL, 0, &handle);
    if (cause == EACCES || cause == EROFS)
        return cause;
    if (!cause)
        CloseHandle(handle);
    if ((cause = widen_folder(folder, L"", &wide)))
        return cause;
    const bool stated = GetDiskFreeSpaceExW(wide.text, &free_bytes, &all_bytes, NULL) && all_bytes.QuadPart;
    disk->free_bytes = (int64_t)VXM_MIN(stated ? free_bytes.QuadPart : UINT64_MAX, UINT64_C(1) << 62);
    disk->in_memory = false;
    return 0;
}

int vxm_sys_make_folder(const char *path)
{
    vxm_wide_path wide;
    const int cause = vxm_win32_widen(path, &wide);
    return cause ? cause : vxm_win32_cause(CreateDirectoryW(wide.text, NULL));
}

static int open_to_move(const char *path, DWORD more_access, HANDLE *handle)
{
    for (DWORD waited = 0;; waited += waited + 1) {
        const int cause =
            vxm_win32_open(path, DELETE | more_access, VXM_SHARE_ALL, FILE_FLAG_OPEN_REPARSE_POINT, handle);
        if (cause != VXM_IN_USE || waited > PATIENCE_MILLISECONDS)
            return cause;
        Sleep(waited + 1);
    }
}

int vxm_sys_check_movable(const char *path)
{
    HANDLE handle;
    FILE_BASIC_INFO facts = {0};
    const int cause = open_to_move(path, FILE_READ_ATTRIBUTES, &handle);
    if (cause)
        return cause;
    GetFileInformationByHandleEx(handle, FileBasicInfo, &facts, sizeof facts);
    CloseHandle(handle);
    return facts.FileAttributes & FILE_ATTRIBUTE_READONLY ? VXM_READ_ONLY : 0;
}

static int remove_open(HANDLE handle)
{
    DWORD flags = AT_ONCE;
    FILE_DISPOSITION_INFO when_closed = {TRUE};
    return vxm_win32_cause(
        SetFileInformationByHandle(handle, (FILE_INFO_BY_HANDLE_CLASS)REMOVE_AS_POSIX, &flags, sizeof flags) ||
        SetFileInformationByHandle(handle, FileDispositionInfo, &when_closed, sizeof when_closed));
}

int vxm_sys_remove(const char *path)
{
    HANDLE handle;
    int cause = open_to_move(path, 0, &handle);
    if (cause)
        return cause;
    cause = remove_open(handle);
    CloseHandle(handle);
    return cause;
}

static bool rename_as_posix(HANDLE handle, const wchar_t *to)
{
    struct {
        DWORD flags;
        HANDLE root;
        DWORD bytes;
        vxm_wide_path name;
    } request = {.flags = AT_ONCE, .bytes = (DWORD)(wcslen(to) * sizeof *to)};
    wcscpy(request.name.text, to);
    return SetFileInformationByHandle(handle, (FILE_INFO_BY_HANDLE_CLASS)RENAME_AS_POSIX, &request, sizeof request);
}

/* Access is denied to a target that is open, and to a folder with an open file anywhere in it. */
static int move(const char *from, const char *to, bool replaces)
{
    vxm_wide_path source, target;
    HANDLE handle;
    int cause = vxm_win32_widen(from, &source);
    cause = cause ? cause : vxm_win32_widen(to, &target);
    cause = cause ? cause : open_to_move(from, 0, &handle);
    if (cause)
        return cause;
    const bool done = replaces && rename_as_posix(handle, target.text);
    CloseHandle(handle);
    for (DWORD waited = 0; !done; waited += waited + 1) {
        const DWORD flags = MOVEFILE_WRITE_THROUGH | (replaces ? MOVEFILE_REPLACE_EXISTING : 0);
        cause = vxm_win32_cause(MoveFileExW(source.text, target.text, flags));
        cause = cause == EACCES ? VXM_IN_USE : cause;
        if (cause != VXM_IN_USE || waited > PATIENCE_MILLISECONDS)
            break;
        Sleep(waited + 1);
    }
    return cause;
}

int vxm_sys_move(const char *from, const char *to)
{
    return move(from, to, true);
}

int vxm_sys_move_to_new(const char *from, const char *to)
{
    return move(from, to, false);
}

static bool has_own_entry(ACL *list)
{
    ACE_HEADER *entry;
    for (DWORD i = 0; list && i < list->AceCount; i++) {
        if (GetAce(list, i, (void **)&entry) && !(entry->AceFlags & INHERITED_ACE))
            return true;
    }
    return false;
}

/* A new file inherits its folder's rights already, so only what was set on the model itself is copied. */
void vxm_sys_copy_access(const char *model, const char *path)
{
    vxm_wide_path from, to;
    PSECURITY_DESCRIPTOR rights;
    SECURITY_DESCRIPTOR_CONTROL control = 0;
    ACL *list;
    DWORD revision;
    if (vxm_path_look(model).folder != vxm_path_look(path).folder || vxm_win32_widen(model, &from) ||
        vxm_win32_widen(path, &to) ||
        GetNamedSecurityInfoW(from.text, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL, &list, NULL, &rights))
        return;
    GetSecurityDescriptorControl(rights, &control, &revision);
    const SECURITY_INFORMATION inheriting =
        control & SE_DACL_PROTECTED ? PROTECTED_DACL_SECURITY_INFORMATION : UNPROTECTED_DACL_SECURITY_INFORMATION;
    if (has_own_entry(list))
        SetNamedSecurityInfoW(to.text, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION | inheriting, NULL, NULL, list, NULL);
    LocalFree(rights);
}

void vxm_sys_sync_folder(const char *folder)
{
    HANDLE handle;
    if (vxm_win32_open(folder, FILE_ADD_FILE, VXM_SHARE_ALL, 0, &handle))
        return;
    FlushFileBuffers(handle);
    CloseHandle(handle);
}

/* base/os.h on Windows. */
#include "base/os.h"

#include "base/win32/win32.h"

#include <locale.h>
#include <psapi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* Of this process's group of processors, which has at most 64. */
int vxm_os_processors(void)
{
    DWORD_PTR allowed = 0, all;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
    return allowed ? __builtin_popcountll(allowed) : (int)VXM_MAX(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

/* Windows does not overcommit, so the page file's room is a limit too. So is that of a job, as in a container. */
int64_t vxm_os_free_memory(void)
{
    MEMORYSTATUSEX memory = {.dwLength = sizeof memory};
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = {0};
    PROCESS_MEMORY_COUNTERS used = {0};
    GlobalMemoryStatusEx(&memory);
    QueryInformationJobObject(NULL, JobObjectExtendedLimitInformation, &job, sizeof job, NULL);
    K32GetProcessMemoryInfo(GetCurrentProcess(), &used, sizeof used);
    int64_t room = (int64_t)VXM_MIN(memory.ullAvailPhys, memory.ullAvailPageFile);
    if (job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_PROCESS_MEMORY)
        room = VXM_MIN(room, (int64_t)job.ProcessMemoryLimit - (int64_t)used.PagefileUsage);
    if (job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_JOB_MEMORY)
        room = VXM_MIN(room, (int64_t)job.JobMemoryLimit - (int64_t)used.PagefileUsage);
    return VXM_MAX(room, 0);
}

long vxm_os_process(void)
{
    return (long)GetCurrentProcessId();
}

double vxm_os_seconds(void)
{
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / (double)per_second.QuadPart;
}

/* The system holds variables in UTF-16, so each value that was asked for is kept once more. */
static const char *keep_text(const wchar_t *wide)
{
    typedef struct kept {
        struct kept *next;
        char text[];
    } kept;
    static _Atomic(kept *) all;
    char text[VXM_PATH_SIZE];
    if (!vxm_win32_narrow(wide, text, sizeof text))
        return NULL;
    for (const kept *one = all; one; one = one->next) {
        if (strcmp(one->text, text) == 0)
            return one->text;
    }
    kept *made = malloc(sizeof *made + strlen(text) + 1);
    if (!made)
        return NULL;
    memcpy(made->text, text, strlen(text) + 1);
    made->next = all;
    while (!atomic_compare_exchange_weak(&all, &made->next, made))
        continue;
    return made->text;
}

const char *vxm_os_variable(const char *name)
{
    wchar_t wide_name[64], value[VXM_PATH_SIZE];
    if (!MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, VXM_COUNT(wide_name)))
        return NULL;
    const DWORD length = GetEnvironmentVariableW(wide_name, value, VXM_PATH_SIZE);
    return length && length < VXM_PATH_SIZE ? keep_text(value) : NULL;
}

bool vxm_os_cache_folder(char *path, size_t size)
{
    const char *caches = vxm_os_variable("XDG_CACHE_HOME");
    caches = caches ? caches : vxm_os_variable("LOCALAPPDATA");
    return caches && (size_t)snprintf(path, size, "%s\\voxmill", caches) < size;
}

const char *vxm_os_temporary_folder(void)
{
    const char *folder = vxm_os_variable("TEMP");
    return folder ? folder : ".";
}

void *vxm_os_take_pages(size_t bytes)
{
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void vxm_os_give_pages(void *pages, size_t bytes)
{
    (void)bytes;
    VirtualFree(pages, 0, MEM_RELEASE);
}

void vxm_os_prepare_pages(void *memory, size_t bytes)
{
    (void)memory, (void)bytes;
}

/* The name exists for as long as a handle to it does. Nothing waits on the mutex. */
bool vxm_os_lock_gpu(const char *name, vxm_gpu_lock *gpu_lock)
{
    const HANDLE mutex = CreateMutexA(NULL, FALSE, vxm_phrase_of("Global\\voxmill-%s", name).text);
    gpu_lock->taken = mutex && GetLastError() != ERROR_ALREADY_EXISTS;
    gpu_lock->handle = (intptr_t)mutex;
    if (mutex && !gpu_lock->taken)
        CloseHandle(mutex);
    return gpu_lock->taken;
}

/* Beside this module, and then in the system's folders. Never in the working folder, which holds the user's data. */
void *vxm_os_load_library(const char *name)
{
    static const char within_module;
    wchar_t path[VXM_PATH_SIZE + MAX_PATH] = L"";
    HMODULE own;
    if (GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                           (const void *)&within_module, &own))
        GetModuleFileNameW(own, path, VXM_PATH_SIZE);
    wchar_t *bare = wcsrchr(path, L'\\') ? wcsrchr(path, L'\\') + 1 : path;
    if (!MultiByteToWideChar(CP_UTF8, 0, name, -1, bare, MAX_PATH))
        return NULL;
    const HMODULE beside =
        LoadLibraryExW(path, NULL, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    return beside ? beside : LoadLibraryExW(bare, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

void (*vxm_os_symbol(void *library, const char *name))(void)
{
    return (void (*)(void))GetProcAddress(library, name);
}

static _locale_t plain;

static void make_plain_locale(void)
{
    plain = _create_locale(LC_ALL, "C");
}

static _locale_t plain_locale(void)
{
    static vxm_once once = VXM_ONCE_INIT;
    vxm_call_once(&once, make_plain_locale);
    return plain;
}

/* Without the second flag, the C library rounds ties away from zero, where others round them to even. */
size_t vxm_os_format(char *text, size_t size, const char *format, va_list arguments)
{
    enum { STANDARD_SNPRINTF = 2, STANDARD_ROUNDING = 32 };
    const int length =
        __stdio_common_vsprintf(STANDARD_SNPRINTF | STANDARD_ROUNDING, text, size, format, plain_locale(), arguments);
    return length < 0 ? 0 : (size_t)length;
}

double vxm_os_parse_number(const char *text, const char **end)
{
    char *stop;
    const double value = _strtod_l(text, &stop, plain_locale());
    *end = stop;
    return value;
}

void vxm_os_in_plain_locale(void (*function)(void *), void *state)
{
    const int mode = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
    wchar_t *before = _wcsdup(_wsetlocale(LC_NUMERIC, NULL));
    _wsetlocale(LC_NUMERIC, L"C");
    function(state);
    _wsetlocale(LC_NUMERIC, before);
    free(before);
    _configthreadlocale(mode);
}

void vxm_os_unlock_gpu(vxm_gpu_lock *gpu_lock)
{
    if (gpu_lock->taken)
        CloseHandle((HANDLE)gpu_lock->handle);
    gpu_lock->taken = false;
}

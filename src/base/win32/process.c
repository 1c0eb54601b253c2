/* Running another program, on Windows. */
#include "base/os.h"
#include "base/win32/win32.h"

#include <wchar.h>

enum { LINE_SIZE = 32767 };

/* A path that is not ASCII goes by its short name where it has one, since the program may take only the code page. */
static bool add_word(wchar_t *line, const char *word)
{
    wchar_t wide[VXM_PATH_SIZE], brief[VXM_PATH_SIZE];
    bool ascii = true;
    if (!MultiByteToWideChar(CP_UTF8, 0, word, -1, wide, VXM_PATH_SIZE) || wcschr(wide, L'"'))
        return false;
    for (wchar_t *at = wide; *at; at++) {
        ascii = ascii && *at < 0x80;
        *at = *at == L'/' ? L'\\' : *at;
    }
    const DWORD shortened = ascii ? 0 : GetShortPathNameW(wide, brief, VXM_PATH_SIZE);
    const wchar_t *text = shortened && shortened < VXM_PATH_SIZE ? brief : wide;
    const size_t used = wcslen(line), length = wcslen(text);
    return swprintf(line + used, LINE_SIZE - used, L"\"%ls%ls\" ", text,
                    length && text[length - 1] == L'\\' ? L"\\" : L"") > 0;
}

/* The working folder is not searched, since it may be that of the data. */
static bool find_program(const char *name, wchar_t *path)
{
    static const char within_module;
    wchar_t wide[VXM_PATH_SIZE], folders[LINE_SIZE] = L"";
    HMODULE own;
    if (GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                           (const void *)&within_module, &own))
        GetModuleFileNameW(own, folders, VXM_PATH_SIZE);
    wchar_t *end = wcsrchr(folders, L'\\') ? wcsrchr(folders, L'\\') : folders;
    end[0] = L';';
    end[1] = L'\0';
    GetEnvironmentVariableW(L"PATH", end + 1, LINE_SIZE - VXM_PATH_SIZE - 1);
    return MultiByteToWideChar(CP_UTF8, 0, name, -1, wide, VXM_PATH_SIZE) &&
           SearchPathW(folders, wide, L".exe", VXM_PATH_SIZE, path, NULL) - 1 < VXM_PATH_SIZE - 1;
}

int vxm_os_run(const char *const *words, const char *log, bool (*stop)(void *state), void *state)
{
    wchar_t program[VXM_PATH_SIZE], line[LINE_SIZE] = L"";
    vxm_wide_path log_path;
    PROCESS_INFORMATION child;
    DWORD status = 0;
    bool ready = find_program(*words, program) && vxm_win32_widen(log, &log_path) == 0;
    for (; *words && ready; words++)
        ready = add_word(line, *words);
    SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
    HANDLE output = ready ? CreateFileW(log_path.text, GENERIC_WRITE, VXM_SHARE_ALL, &inherited, CREATE_ALWAYS, 0, NULL)
                          : INVALID_HANDLE_VALUE;
    if (output == INVALID_HANDLE_VALUE)
        return VXM_NOT_STARTED;
    STARTUPINFOW start = {
        .cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES, .hStdOutput = output, .hStdError = output};
    const bool started = CreateProcessW(program, line, NULL, NULL, TRUE, CREATE_NO_WINDOW, NULL, NULL, &start, &child);
    CloseHandle(output);
    if (!started)
        return VXM_NOT_STARTED;
    while (WaitForSingleObject(child.hProcess, 20) == WAIT_TIMEOUT) {
        if (stop(state))
            TerminateProcess(child.hProcess, UINT32_MAX);
    }
    GetExitCodeProcess(child.hProcess, &status);
    CloseHandle(child.hThread);
    CloseHandle(child.hProcess);
    return status > UINT8_MAX ? VXM_KILLED : (int)status;
}

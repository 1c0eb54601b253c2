/* base/terminal.h on Windows. */
#include "base/terminal.h"

#include "base/win32/win32.h"

#include <process.h>
#include <shellapi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static bool (*on_interrupt)(int);
static UINT code_page;

static void restore_code_page(void)
{
    if (code_page)
        SetConsoleOutputCP(code_page);
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        exit(VXM_ERROR_SPACE);
    return memory;
}

/* By the usual rules \" is a quote within a word, and so "C:\my data\" swallows the words after it. Here it ends the
 * word if a blank follows, unless it pairs with an earlier \" or follows an equals sign, as in a chain. */
static wchar_t *mend_folders(const wchar_t *line)
{
    wchar_t *mended = allocate(2 * wcslen(line) + 1, sizeof *mended), *to = mended;
    bool quoted = false, inner = false;
    size_t slashes = 0;
    for (const wchar_t *at = line; *at; *to++ = *at++) {
        const bool escaped = *at == L'"' && slashes % 2;
        if (escaped && quoted && !inner && wcschr(L" \t", at[1]) && at[-(ptrdiff_t)slashes - 1] != L'=') {
            *to++ = L'\\';
            quoted = false;
        } else if (escaped) {
            inner = !inner;
        } else if (*at == L'"') {
            quoted = !quoted;
            inner = false;
        }
        slashes = *at == L'\\' ? slashes + 1 : 0;
    }
    return mended;
}

void vxm_terminal_start(int *count, char ***arguments)
{
    wchar_t *line = mend_folders(GetCommandLineW()), **wide = CommandLineToArgvW(line, count);
    if (!wide)
        exit(VXM_ERROR_SPACE);
    char **words = *arguments = allocate((size_t)*count + 1, sizeof *words);
    for (int i = 0; i < *count; i++) {
        const size_t size = 3 * wcslen(wide[i]) + 1;
        vxm_win32_narrow(wide[i], words[i] = allocate(size, 1), size);
    }
    LocalFree(wide);
    free(line);
    words[0] = (char *)vxm_path_name(words[0]);
    if (vxm_ends_with(words[0], ".exe"))
        *strrchr(words[0], '.') = '\0';
    code_page = GetConsoleOutputCP();
    atexit(restore_code_page);
    SetConsoleOutputCP(CP_UTF8);
    SetErrorMode(SEM_FAILCRITICALERRORS); /* an empty drive is an error, and no dialog */
}

/* No process can become another here. The words of a command line are joined as they are, so they are quoted. */
void vxm_become_python(const char *python, const char *code, const char *variable, const char *value)
{
    wchar_t program[VXM_PATH_SIZE] = L"", line[2 * VXM_PATH_SIZE];
    MultiByteToWideChar(CP_UTF8, 0, python, -1, program, VXM_PATH_SIZE - 1);
    swprintf(line, sizeof line / sizeof *line, L"\"%ls\" -c \"%hs\"", program, code);
    const intptr_t status = _putenv_s(variable, value) == 0 ? _wspawnlp(_P_WAIT, program, line, NULL) : -1;
    if (status != -1)
        exit((int)status);
}

bool vxm_terminal_shows_errors(void)
{
    DWORD mode;
    return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode);
}

int vxm_terminal_columns(void)
{
    CONSOLE_SCREEN_BUFFER_INFO screen;
    return GetConsoleScreenBufferInfo(GetStdHandle(STD_ERROR_HANDLE), &screen) ? screen.dwSize.X : 0;
}

/* When the window is closed, the process ends as soon as this returns, or after five seconds. */
static BOOL WINAPI catch_event(DWORD event)
{
    const bool from_key = event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
    if (!on_interrupt(from_key ? SIGINT : SIGTERM)) {
        restore_code_page();
        return FALSE;
    }
    if (!from_key)
        Sleep(INFINITE);
    return TRUE;
}

void vxm_catch_interrupts(bool (*handler)(int signal))
{
    if (!on_interrupt) {
        on_interrupt = handler;
        SetConsoleCtrlHandler(catch_event, TRUE);
    }
}

/* A link to the command, for Windows. Copied to links\NAME.exe, it runs ..\bin\voxmill.exe with its own command line,
 * whose first word then names the tool. */
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

enum { LONGEST_PATH = 32768, CANNOT_RUN = 127 };

/* The command gets each Ctrl-C too, and cleans up. */
static BOOL WINAPI leave_to_command(DWORD event)
{
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT)
        Sleep(INFINITE);
    return TRUE;
}

/* The command then ends with this process, should that be killed. */
static void join_job(void)
{
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    HANDLE job = CreateJobObjectW(NULL, NULL);
    if (job && SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits))
        AssignProcessToJobObject(job, GetCurrentProcess());
}

int main(void)
{
    static wchar_t path[LONGEST_PATH + 32];
    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION command;
    DWORD status = CANNOT_RUN;
    GetModuleFileNameW(NULL, path, LONGEST_PATH);
    for (int up = 0; up < 2 && wcsrchr(path, L'\\'); up++)
        *wcsrchr(path, L'\\') = L'\0';
    wcscat(path, L"\\bin\\voxmill.exe");
    GetStartupInfoW(&startup);
    SetConsoleCtrlHandler(leave_to_command, TRUE);
    join_job();
    if (!CreateProcessW(path, GetCommandLineW(), NULL, NULL, TRUE, 0, NULL, NULL, &startup, &command)) {
        fputs("voxmill: cannot start bin\\voxmill.exe. Keep the folders bin and links side by side\n", stderr);
        return CANNOT_RUN;
    }
    WaitForSingleObject(command.hProcess, INFINITE);
    GetExitCodeProcess(command.hProcess, &status);
    return (int)status;
}

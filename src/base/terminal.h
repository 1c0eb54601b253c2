/* What the command asks of the system. The library has none of this. */
#ifndef VXM_BASE_TERMINAL_H
#define VXM_BASE_TERMINAL_H

#include <stdbool.h>

/* Whether the user's shell leaves * and ? for the program to expand, and takes ' for a letter. */
#if defined(_WIN32)
#define VXM_SHELL_IS_CMD true
#else
#define VXM_SHELL_IS_CMD false
#endif

/* Has the arguments and the terminal be UTF-8, and cuts the first argument down to the program's bare name. */
void vxm_terminal_start(int *count, char ***arguments);
bool vxm_terminal_shows_errors(void);
int vxm_terminal_columns(void);

/* The handler gets the signal's number, perhaps on another thread. If it returns false, the process ends at once. */
void vxm_catch_interrupts(bool (*handler)(int signal));

/* Ends as `python -c code` does, which gets one more variable. Returns only if that does not start, with errno set. */
void vxm_become_python(const char *python, const char *code, const char *variable, const char *value);

bool vxm_path_exists(const char *path);
/* Gives the paths that match, in no order. False if the word is no pattern: it has no * or ?, or it exists, or its
 * {z}, {c} or {t} makes it one image. */
bool vxm_expand_wildcards(const char *word, void (*found)(void *state, const char *path), void *state);

#endif

/* The table of CLIJ2's and clEsperanto's commands. workflow/clij/commands.txt says how it is written. */
#ifndef VXM_API_CLIJ_TABLE_H
#define VXM_API_CLIJ_TABLE_H

#include "base/memory.h"

enum { VXM_MOST_COMMAND_PARAMS = 20 };
#define VXM_HINT_START "\n    hint "

extern const char vxm_commands_program[]; /* the text */

typedef enum vxm_command_role {
    CLIJ_IMAGE,
    CLIJ_FITTED,
    CLIJ_CHANGED,
    CLIJ_OUT,
    CLIJ_FLOAT,
    CLIJ_BINARY,
    CLIJ_INDEX,
    CLIJ_OWN,
    CLIJ_NUMBER,
    CLIJ_INTEGER,
    CLIJ_TEXT,
    CLIJ_TRANSFORM,
    CLIJ_RETURNED,
    CLIJ_REPORTED,
    CLIJ_TABLE,
} vxm_command_role;

typedef struct vxm_command {
    char *name;
    char *words; /* that follow its name, with commas between */
    int count;
    struct {
        vxm_command_role role;
        char *name;
        char *keyword, *default_value; /* for Python; or NULL */
    } params[VXM_MOST_COMMAND_PARAMS];
    const char *body; /* its statements, each with the line break before it */
} vxm_command;

/* Goes through the names of the table. Start it as {0}. */
typedef struct vxm_command_cursor {
    const char *name; /* not ended there */
    size_t length;
} vxm_command_cursor;
bool vxm_next_command(vxm_command_cursor *cursor);
vxm_status vxm_read_command(vxm_owner *owner, const vxm_command_cursor *cursor, vxm_command *command);
/* In any case. */
bool vxm_find_command(const char *name, vxm_command_cursor *cursor);

#endif

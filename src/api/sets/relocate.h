/* Where the inputs of a shared study lie when it is finished, which may not be where its first part found them. */
#ifndef VXM_API_SETS_RELOCATE_H
#define VXM_API_SETS_RELOCATE_H

#include "io/journal.h"

/* Leaves a note of where this part found them. The entries of `paths` are roles and absolute paths. */
vxm_status vxm_note_paths(const vxm_journal *journal, const vxm_journal *paths);

/* Set the first two, and empty the owner at the end. */
typedef struct vxm_relocation {
    vxm_owner owner;
    const vxm_journal *journal;
    char *root, *here, *note;
} vxm_relocation;

/* Replaces the stored path of an input with a better one, if there is any: beside the outputs, below the working
 * folder, or where a part noted it. `identity` is what the journal says of the file; or NULL. */
vxm_status vxm_relocate(vxm_relocation *relocation, const char *role, const char *identity, const char **path);

#endif

/* Finding files in a BIDS folder. A name is entities such as sub-01, with underscores between, and then a suffix. */
#ifndef VXM_CLI_COMPAT_BIDS_LAYOUT_H
#define VXM_CLI_COMPAT_BIDS_LAYOUT_H

#include "cli/compat/compat.h"

/* The paths in a folder whose names start and end so, in natural order. A folder that is absent has none. */
vxm_status cli_list_folder(cli_old_call *old, const char *folder, const char *start, const char *end, cli_paths *paths);
/* A subject's NIfTI images of one kind, as in ("func", "_bold"), over all sessions. */
vxm_status cli_list_images(cli_old_call *old, const char *subject, const char *kind, const char *suffix,
                           cli_paths *paths);
/* The value of an entity in a path's name; empty if it is absent. */
vxm_phrase cli_entity(const char *path, const char *key);
/* The entities of a path's name, but for one. */
vxm_phrase cli_entities_but(const char *path, const char *key);
/* The files with this ending that apply to an image by BIDS's rule of inheritance, the nearest first. */
vxm_status cli_list_inherited(cli_old_call *old, const char *root, const char *image, const char *end,
                              cli_paths *paths);

#endif

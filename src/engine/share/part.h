/* One part of a job whose frames are shared by boxes. It keeps nothing between passes but the shared folder, so any
 * process can do any of them: it follows the passes that are done, merges what it needs of them, and does its box. */
#ifndef VXM_ENGINE_SHARE_PART_H
#define VXM_ENGINE_SHARE_PART_H

#include "engine/exec/run.h"
#include "engine/share/contributions.h"
#include "engine/share/division.h"

typedef struct vxm_shared_part {
    vxm_run *run; /* of the outputs */
    vxm_journal *journal;
    vxm_share share;
    const char *folder;
    vxm_division *division;
    vxm_page_pool *tables;
    vxm_shared_lanes *reading, *writing;
    int pass;                  /* the next one */
    vxm_record record;         /* of its own jobs */
    vxm_sharing_record *facts; /* within that */
    atomic_int_fast64_t bytes_read;
} vxm_shared_part;

/* Before the journals are opened. */
vxm_status vxm_begin_part(vxm_run *run, vxm_journal *const *journals, vxm_shared_part **part);
/* Does the passes that are asked for. If that of the outputs is among them, it sets `is_last`, and leaves it to the
 * run, for which all earlier volumes and reductions are then ready. A dry run plans them all. */
vxm_status vxm_run_part(vxm_shared_part *part, bool *is_last);

/* Between the files of this folder. */

/* own_box.c: runs or plans the part's box of a node's pass; or with `idle`, only says that it is done. */
vxm_status vxm_run_own_box(vxm_shared_part *part, vxm_shared_node *own, int number, bool idle);
/* merge.c */
vxm_status vxm_read_note_of(const vxm_shared_part *part, const vxm_shared_node *own, int pass, int number,
                            vxm_pass_note *note, int64_t *rows);
/* Gives the nodes what all parts found in a pass. */
vxm_status vxm_take_contributions(vxm_shared_part *part, const vxm_shared_node *own, int pass);
/* Makes ready what the node's pass reads. */
vxm_status vxm_prepare_pass(vxm_shared_part *part, vxm_shared_node *root, bool is_done);
vxm_status vxm_merge_node(vxm_shared_part *part, vxm_shared_node *own);
/* forecast.c */
vxm_status vxm_forecast_passes(vxm_shared_part *part);
/* How often a node's pass is likely still to run. */
int vxm_likely_runs(const vxm_shared_node *own);

#endif

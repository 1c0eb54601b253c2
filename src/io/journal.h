/* The journal of an output that several runs make: what the job is, and notes of what each part has done. It lies in
 * the output's partial folder. Users store it, so its format has a version; docs/cluster.md describes it. */
#ifndef VXM_IO_JOURNAL_H
#define VXM_IO_JOURNAL_H

#include "base/folder.h"
#include "base/text.h"

enum { VXM_JOURNAL_VERSION = 1, VXM_MOST_PARTS = 100000 };

#define VXM_CONTENT_ENTRY ".the content of "
#define VXM_UNITS_ENTRY "what the parts share"
#define VXM_BY_PASSES "boxes in passes" /* starts its value, for a shared frame */
#define VXM_GRID_ENTRY "the result's grid"
#define VXM_CHUNKS_ENTRY "the grid of chunks"

/* A job that is not shared is part 0 of 1. */
typedef struct vxm_share {
    vxm_open_mode mode;
    int part, parts;
    bool has_passes; /* the caller runs all parts pass by pass, so that they can share a frame */
    bool all_passes; /* in this call, waiting for the other parts; or else only */
    int pass;
} vxm_share;

/* Belongs to its owner. */
typedef struct vxm_journal {
    vxm_owner *owner;
    vxm_share share;
    char *path; /* of the output */
    /* Names and values. One that starts with a dot may differ between runs, and the first run's stands; but those that
     * start with VXM_CONTENT_ENTRY must agree if both runs have them. */
    const char **job;
    int count, room;
    bool revised;          /* release 0.1.0 gave another result for this job, so what it did is done again */
    const char *corrected; /* an entry for which 0.1.0 may have had another value */

    /* Once it is open. */
    vxm_new_folder *folder;
    vxm_file *log; /* this part's, and locked */
} vxm_journal;

/* These two leave the disk as it is. The second takes the job from an earlier run's journal. */
vxm_status vxm_journal_create(vxm_owner *owner, const char *path, vxm_share share, vxm_journal **journal);
vxm_status vxm_journal_load(vxm_owner *owner, const char *path, vxm_journal **journal);
/* The name completes "... was 2, and is now 3". */
vxm_status vxm_journal_add(vxm_journal *journal, const char *name, const char *value);
/* Starts the journal on disk, or refuses one that is there for another job. Does nothing if it is open. */
vxm_status vxm_journal_open(vxm_journal *journal);

/* For a dry run: refuses a journal on disk that differs in any entry so far. */
vxm_status vxm_journal_check_unchanged(const vxm_journal *journal);
/* What an earlier run's journal has for a name; empty if there is none. */
vxm_phrase vxm_journal_stored(const vxm_journal *journal, const char *name);
/* Of one that was loaded: whether no later release than 0.1.0 has worked on it. */
bool vxm_journal_is_of_first_release(const vxm_journal *journal);

static inline bool vxm_journal_lasts(const vxm_journal *journal)
{
    return journal && journal->share.mode != VXM_FRESH;
}

/* The path of one of a part's notes. */
vxm_status vxm_journal_note(vxm_owner *owner, const vxm_journal *journal, int part, const char *kind, char **path);
/* Called before anything is noted: from then on, a failure leaves a lasting journal in place. */
void vxm_journal_hold(const vxm_journal *journal);
vxm_status vxm_journal_mark_done(const vxm_journal *journal);
/* Refuses unless every part is done, naming those that are not. */
vxm_status vxm_journal_check_done(const vxm_journal *journal);
/* Refuses for a part that was done, since `what` of it is no longer as it was written. */
vxm_status vxm_journal_refuse_damaged(const vxm_journal *journal, int part, const char *what);

#endif

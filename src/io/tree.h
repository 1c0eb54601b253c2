/* Metadata as a tree of named values, which XML and the binary tags of several makers are read into. An attribute of
 * XML is a child like any other. Every function that looks takes NULL for a node that is absent. */
#ifndef VXM_IO_TREE_H
#define VXM_IO_TREE_H

#include "io/blob.h"

enum { VXM_TREE_MOST_NODES = 1 << 22, VXM_TREE_MOST_DEPTH = 128 };

typedef struct vxm_branch {
    const char *name;
    const char *text;      /* UTF-8; or NULL */
    double number;         /* NaN if it is none, or only text */
    int64_t offset, bytes; /* of an array of values, within the file or the block that was parsed */
    int depth;
    struct vxm_branch *parent, *first, *last, *next;
} vxm_branch;

/* All that it points to belongs to its owner. */
typedef struct vxm_tree {
    vxm_owner *owner;
    const vxm_file *file; /* for messages */
    vxm_branch root;
    int64_t count;
    char *spare;
    int64_t spare_bytes;
    void *from_utf16;
} vxm_tree;

vxm_status vxm_tree_create(vxm_owner *owner, const vxm_file *file, vxm_tree **tree);
/* The name must last as long as the tree. */
vxm_status vxm_tree_add(vxm_tree *tree, vxm_branch *parent, const char *name, vxm_branch **added);
/* Copies of text for the tree. The second converts little-endian UTF-16, as far as it is valid. */
vxm_status vxm_tree_keep(vxm_tree *tree, const char *text, int64_t bytes, const char **kept);
vxm_status vxm_tree_keep_utf16(vxm_tree *tree, const char *text, int64_t units, const char **kept);

typedef struct vxm_xml_source {
    int64_t offset, bytes;                         /* in the tree's file; zeros at the end are passed over */
    const char *encoding;                          /* NULL goes by the text */
    bool (*wants)(const char *element, int depth); /* NULL takes all; the outermost is at depth 1 */
} vxm_xml_source;
/* Adds the outermost element to the root. */
vxm_status vxm_tree_read_xml(vxm_tree *tree, const vxm_xml_source *source);

/* A path is "Image/Dimensions/T", through the first child of each name. An empty one is the node itself. */
const vxm_branch *vxm_branch_at(const vxm_branch *node, const char *path);
/* Empty if there is none. */
const char *vxm_text_at(const vxm_branch *node, const char *path);
double vxm_number_at(const vxm_branch *node, const char *path, double absent);
/* -1 for a number that is negative, a fraction or past 2^53. */
int64_t vxm_count_at(const vxm_branch *node, const char *path, int64_t absent);
const vxm_branch *vxm_first_child(const vxm_branch *node);
const vxm_branch *vxm_nth_child(const vxm_branch *node, int64_t index);
/* The next sibling of the same name; and how many there are, with the node itself. */
const vxm_branch *vxm_next_alike(const vxm_branch *node);
int64_t vxm_count_alike(const vxm_branch *node);
/* From this node on, the first of its name that has this text under the key. */
const vxm_branch *vxm_alike_with(const vxm_branch *node, const char *key, const char *text);
/* The next node of this name below `top`, in the order of the file. Start with `after` as `top`. */
const vxm_branch *vxm_search_below(const vxm_branch *top, const vxm_branch *after, const char *name);

#endif

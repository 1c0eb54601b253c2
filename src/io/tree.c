/* Building and searching trees of metadata. Nodes and texts are cut from large blocks, since a file may have millions.
 */
#include "io/tree.h"

#include "base/box.h"

#include <iconv.h>
#include <math.h>
#include <string.h>

enum { BLOCK_BYTES = 64 << 10 };

static vxm_status take(vxm_tree *tree, int64_t bytes, void **memory)
{
    bytes = vxm_round_up(bytes, 8);
    if (bytes > tree->spare_bytes) {
        VXM_NEW(tree->owner, tree->spare, VXM_MAX(bytes, BLOCK_BYTES));
        tree->spare_bytes = VXM_MAX(bytes, BLOCK_BYTES);
    }
    *memory = tree->spare;
    tree->spare += bytes;
    tree->spare_bytes -= bytes;
    return VXM_OK;
}

vxm_status vxm_tree_create(vxm_owner *owner, const vxm_file *file, vxm_tree **tree)
{
    VXM_NEW(owner, *tree, 1);
    **tree = (vxm_tree){owner, file, .root = {"", .number = NAN}};
    return VXM_OK;
}

vxm_status vxm_tree_add(vxm_tree *tree, vxm_branch *parent, const char *name, vxm_branch **added)
{
    void *memory;
    if (++tree->count > VXM_TREE_MOST_NODES || parent->depth == VXM_TREE_MOST_DEPTH)
        return VXM_FAIL(tree->owner->runtime, VXM_ERROR_INPUT,
                        "%s has metadata past the limit of %d entries, or of %d levels", tree->file->path,
                        VXM_TREE_MOST_NODES, VXM_TREE_MOST_DEPTH);
    VXM_TRY(take(tree, sizeof **added, &memory));
    *added = memory;
    **added = (vxm_branch){name, .number = NAN, .depth = parent->depth + 1, .parent = parent};
    *(parent->last ? &parent->last->next : &parent->first) = *added;
    parent->last = *added;
    return VXM_OK;
}

vxm_status vxm_tree_keep(vxm_tree *tree, const char *text, int64_t bytes, const char **kept)
{
    void *memory;
    VXM_TRY(take(tree, bytes + 1, &memory));
    *kept = memcpy(memory, text, (size_t)bytes);
    return VXM_OK;
}

static void close_converter(void *converter)
{
    iconv_close(converter);
}

vxm_status vxm_tree_keep_utf16(vxm_tree *tree, const char *text, int64_t units, const char **kept)
{
    void *memory;
    if (!tree->from_utf16) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16LE");
        if ((intptr_t)converter == -1)
            return VXM_FAIL(tree->owner->runtime, VXM_ERROR_SPACE, "the system cannot convert the UTF-16 text of %s",
                            tree->file->path);
        VXM_TRY(vxm_defer(tree->owner, close_converter, converter));
        tree->from_utf16 = converter;
    }
    size_t left = 2 * (size_t)units, room = 3 * (size_t)units;
    VXM_TRY(take(tree, (int64_t)room + 1, &memory));
    char *from = (char *)text, *to = memory;
    iconv(tree->from_utf16, &from, &left, &to, &room);
    *kept = memory;
    return VXM_OK;
}

const vxm_branch *vxm_branch_at(const vxm_branch *node, const char *path)
{
    while (node && *path) {
        const size_t length = strcspn(path, "/");
        node = node->first;
        while (node && (strncmp(node->name, path, length) != 0 || node->name[length]))
            node = node->next;
        path += length + (path[length] == '/');
    }
    return node;
}

const char *vxm_text_at(const vxm_branch *node, const char *path)
{
    node = vxm_branch_at(node, path);
    return node && node->text ? node->text : "";
}

double vxm_number_at(const vxm_branch *node, const char *path, double absent)
{
    node = vxm_branch_at(node, path);
    if (!node)
        return absent;
    return isfinite(node->number) ? node->number : vxm_leading_number(node->text, absent);
}

int64_t vxm_count_at(const vxm_branch *node, const char *path, int64_t absent)
{
    const double number = vxm_number_at(node, path, (double)absent);
    return number >= 0 && number <= 0x1p53 && number == floor(number) ? (int64_t)number : -1;
}

const vxm_branch *vxm_first_child(const vxm_branch *node)
{
    return node ? node->first : NULL;
}

const vxm_branch *vxm_nth_child(const vxm_branch *node, int64_t index)
{
    for (node = vxm_first_child(node); node && index != 0; index--)
        node = node->next;
    return node;
}

const vxm_branch *vxm_next_alike(const vxm_branch *node)
{
    const vxm_branch *next = node ? node->next : NULL;
    while (next && strcmp(next->name, node->name) != 0)
        next = next->next;
    return next;
}

int64_t vxm_count_alike(const vxm_branch *node)
{
    int64_t count = 0;
    for (; node; node = vxm_next_alike(node))
        count++;
    return count;
}

const vxm_branch *vxm_alike_with(const vxm_branch *node, const char *key, const char *text)
{
    while (node && strcmp(vxm_text_at(node, key), text) != 0)
        node = vxm_next_alike(node);
    return node;
}

const vxm_branch *vxm_search_below(const vxm_branch *top, const vxm_branch *after, const char *name)
{
    for (const vxm_branch *node = after; node;) {
        if (node->first) {
            node = node->first;
        } else {
            while (node != top && !node->next)
                node = node->parent;
            node = node == top ? NULL : node->next;
        }
        if (node && strcmp(node->name, name) == 0)
            return node;
    }
    return NULL;
}

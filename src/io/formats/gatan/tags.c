/* Walking DigitalMicrograph's tags. Their structure is big-endian, and their values are as the header states. */
#include "io/formats/gatan/tags.h"

#include "base/convert.h"
#include "base/text.h"

#include <string.h>

enum { GROUP = 20, VALUE = 21 };
enum { UINT16 = 4, FLOAT32 = 6, FLOAT64 = 7, STRUCTURE = 15, STRING = 18, ARRAY = 20 };
enum { BUFFER_BYTES = 16 << 10, MOST_TEXT_UNITS = 256 };

typedef struct walk {
    vxm_tree *tree;
    int word; /* the bytes of a count */
    bool big_endian;
    int64_t at;
    int64_t buffered_from, buffered;
    char buffer[BUFFER_BYTES];
} walk;

/* Valid until the next call. */
static vxm_status take(walk *w, int64_t bytes, vxm_blob *taken)
{
    const vxm_file *file = w->tree->file;
    VXM_TRY(vxm_check_stretch(file, w->at, bytes));
    if (w->at < w->buffered_from || w->at + bytes > w->buffered_from + w->buffered) {
        w->buffered_from = w->at;
        w->buffered = VXM_MIN(file->size - w->at, BUFFER_BYTES);
        VXM_TRY(vxm_file_read(file, w->at, w->buffered, w->buffer));
    }
    *taken = (vxm_blob){w->buffer + (w->at - w->buffered_from), bytes, true};
    w->at += bytes;
    return VXM_OK;
}

static vxm_status take_count(walk *w, int bytes, int64_t *count)
{
    vxm_blob taken;
    VXM_TRY(take(w, bytes, &taken));
    *count = vxm_blob_integer(&taken, 0, bytes) & INT64_MAX;
    return VXM_OK;
}

static vxm_status width_of(const walk *w, int64_t type, int64_t *bytes)
{
    static const int widths[] = {0, 0, 2, 4, 2, 4, 4, 8, 1, 1, 1, 8, 8};
    *bytes = type < VXM_COUNT(widths) ? widths[type] : 0;
    return *bytes ? VXM_OK : VXM_DAMAGED(w->tree->file, "a tag has an unknown type");
}

/* Of a number or a structure, whose type has been taken. */
static vxm_status take_width(walk *w, int64_t type, int64_t *bytes)
{
    int64_t fields, field_bytes;
    if (type != STRUCTURE)
        return width_of(w, type, bytes);
    w->at += w->word;
    VXM_TRY(take_count(w, w->word, &fields));
    for (*bytes = 0; fields > 0; fields--, *bytes += field_bytes) {
        w->at += w->word;
        VXM_TRY(take_count(w, w->word, &type));
        VXM_TRY(width_of(w, type, &field_bytes));
    }
    return VXM_OK;
}

static vxm_status keep_value(walk *w, vxm_branch *node, int64_t type, bool is_array)
{
    static const char *const texts[] = {"Name", "Units", "Format", NULL};
    vxm_blob value;
    if (is_array && type == UINT16 && vxm_find_name(node->name, texts) >= 0) {
        uint16_t units[MOST_TEXT_UNITS];
        VXM_TRY(take(w, VXM_MIN(node->bytes, (int64_t)sizeof units), &value));
        memcpy(units, value.data, (size_t)value.size);
        if (w->big_endian)
            vxm_swap_bytes(value.size / 2, 2, units);
        return vxm_tree_keep_utf16(w->tree, (const char *)units, value.size / 2, &node->text);
    }
    if (is_array || type == STRUCTURE)
        return VXM_OK;
    VXM_TRY(take(w, node->bytes, &value));
    value.big_endian = w->big_endian;
    node->number = type == FLOAT32 || type == FLOAT64 ? vxm_blob_real(&value, 0, (int)value.size)
                                                      : (double)vxm_blob_integer(&value, 0, (int)value.size);
    return VXM_OK;
}

/* `node` is NULL for one that is passed over. */
static vxm_status read_value(walk *w, vxm_branch *node)
{
    const vxm_file *file = w->tree->file;
    vxm_blob mark;
    int64_t type, bytes = 1, count = 1;
    VXM_TRY(take(w, 4 + w->word, &mark));
    if (!vxm_blob_has(&mark, 0, "%%%%"))
        return VXM_DAMAGED(file, "a tag lacks its mark");
    VXM_TRY(take_count(w, w->word, &type));
    const bool is_array = type == ARRAY || type == STRING;
    if (type == ARRAY)
        VXM_TRY(take_count(w, w->word, &type));
    if (type != STRING)
        VXM_TRY(take_width(w, type, &bytes));
    if (is_array)
        VXM_TRY(take_count(w, w->word, &count));
    const int64_t offset = w->at;
    bytes = bytes && count > INT64_MAX / bytes ? INT64_MAX : count * bytes;
    VXM_TRY(vxm_check_stretch(file, offset, bytes));
    if (node) {
        node->offset = offset;
        node->bytes = bytes;
        VXM_TRY(keep_value(w, node, type, is_array));
    }
    w->at = offset + bytes;
    return VXM_OK;
}

static vxm_status take_name(walk *w, vxm_branch *parent, vxm_branch **node)
{
    static const char *const passed_over[] = {"DocumentObjectList", "DocumentTags", "PageSetup", NULL};
    vxm_blob label;
    int64_t length;
    const char *name;
    VXM_TRY(take_count(w, 2, &length));
    VXM_TRY(take(w, VXM_MIN(length, 100), &label));
    w->at += length - label.size + (w->word == 8 ? 8 : 0); /* version 4 states the tag's size */
    const vxm_phrase text = vxm_phrase_of("%.*s", (int)label.size, label.data);
    *node = NULL;
    if (!parent || vxm_find_name(text.text, passed_over) >= 0)
        return VXM_OK;
    if (parent->name && strcmp(parent->name, "ImageTags") == 0 && strcmp(text.text, "Meta Data") != 0)
        return VXM_OK;
    VXM_TRY(vxm_tree_keep(w->tree, label.data, label.size, &name));
    return vxm_tree_add(w->tree, parent, name, node);
}

static vxm_status read_group(walk *w, vxm_branch *group, int depth) // NOLINT(misc-no-recursion)
{
    int64_t count, sort;
    if (depth > VXM_TREE_MOST_DEPTH)
        return VXM_DAMAGED(w->tree->file, "its tags are nested too deeply");
    w->at += 2;
    VXM_TRY(take_count(w, w->word, &count));
    for (; count > 0; count--) {
        vxm_branch *node;
        VXM_TRY(take_count(w, 1, &sort));
        if (sort != GROUP && sort != VALUE)
            return VXM_DAMAGED(w->tree->file, "a tag is neither a group nor a value");
        VXM_TRY(take_name(w, group, &node));
        VXM_TRY(sort == GROUP ? read_group(w, node, depth + 1) : read_value(w, node));
    }
    return VXM_OK;
}

vxm_status vxm_gatan_read_tags(vxm_tree *tree, bool *big_endian)
{
    walk *w;
    int64_t version, little;
    VXM_NEW(tree->owner, w, 1);
    w->tree = tree;
    VXM_TRY(take_count(w, 4, &version));
    w->word = version == 4 ? 8 : 4;
    w->at += w->word;
    VXM_TRY(take_count(w, 4, &little));
    *big_endian = w->big_endian = !little;
    return read_group(w, &tree->root, 0);
}

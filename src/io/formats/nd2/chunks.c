/* The chunks of an ND2, which a map at its end lists by name, and the two forms that its metadata takes. */
#include "io/codec.h"
#include "io/formats/nd2/nd2.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK_MARK "\xda\xce\xbe\x0a"
#define MAP_MARK "ND2 CHUNK MAP SIGNATURE 0000001!"
#define FRAME_NAME "ImageDataSeq|"
#define MOST_INFLATED_BYTES (256 * VXM_MIB)
enum { CHUNK_HEADER = 16, VERSION = 51, ENDING_BYTES = 40 };
enum { BOOLEAN = 1, INT32, UINT32, INT64, UINT64, REAL, POINTER, TEXT, BYTES, LEVEL = 11, COMPRESSED = 76 };

vxm_status vxm_nd2_enter_chunk(const vxm_file *file, int64_t *offset, int64_t *bytes)
{
    char stored[CHUNK_HEADER];
    const vxm_blob header = {stored, CHUNK_HEADER, false};
    VXM_TRY(vxm_check_stretch(file, *offset, CHUNK_HEADER));
    VXM_TRY(vxm_file_read(file, *offset, CHUNK_HEADER, stored));
    if (!vxm_blob_has(&header, 0, CHUNK_MARK))
        return VXM_DAMAGED(file, "a chunk is not where its map says");
    *offset += CHUNK_HEADER + vxm_blob_integer(&header, 4, 4);
    *bytes = vxm_blob_signed(&header, 8, 8);
    return vxm_check_stretch(file, *offset, *bytes);
}

vxm_status vxm_nd2_read_map(vxm_owner *owner, const vxm_file *file, vxm_nd2_map *map)
{
    vxm_blob version, ending;
    VXM_TRY(vxm_blob_load(owner, file, VERSION, 1, &version));
    VXM_TRY(vxm_blob_load(owner, file, file->size - ENDING_BYTES, ENDING_BYTES, &ending));
    if (!vxm_blob_has(&ending, 0, MAP_MARK))
        return VXM_DAMAGED(file, "it ends without its map of chunks, as when it is truncated or was never closed");
    int64_t offset = vxm_blob_signed(&ending, ENDING_BYTES - 8, 8), bytes;
    *map = (vxm_nd2_map){owner, file, .is_xml = *version.data < '3'};
    VXM_TRY(vxm_nd2_enter_chunk(file, &offset, &bytes));
    return vxm_blob_load(owner, file, offset, bytes, &map->list);
}

/* An entry is a name that ends with '!', a place and a size. Moves `at` past it; 0 at the end of the map. */
static int64_t next_entry(const vxm_blob *list, int64_t *at)
{
    const char *end = memchr(list->data + *at, '!', (size_t)(list->size - *at));
    if (!end || list->data + list->size - end < 17)
        return 0;
    *at = end + 17 - list->data;
    return vxm_blob_signed(list, *at - 16, 8);
}

static int64_t find_chunk(const vxm_nd2_map *map, const char *name)
{
    int64_t found = 0;
    for (int64_t at = 0, start = 0, offset; (offset = next_entry(&map->list, &at)) != 0 || at > start; start = at)
        found = vxm_blob_has(&map->list, start, name) ? offset : found;
    return found;
}

void vxm_nd2_find_frames(const vxm_nd2_map *map, int64_t *offsets, int64_t count)
{
    for (int64_t at = 0, start = 0, offset; (offset = next_entry(&map->list, &at)) != 0 || at > start; start = at) {
        const int64_t frame = vxm_blob_has(&map->list, start, FRAME_NAME)
                                  ? strtoll(map->list.data + start + strlen(FRAME_NAME), NULL, 10)
                                  : -1;
        if (frame >= 0 && frame < count)
            offsets[frame] = offset;
    }
}

vxm_status vxm_nd2_load_chunk(const vxm_nd2_map *map, const char *name, vxm_blob *data)
{
    int64_t offset = find_chunk(map, name), bytes = 0;
    if (offset)
        VXM_TRY(vxm_nd2_enter_chunk(map->file, &offset, &bytes));
    return vxm_blob_load(map->owner, map->file, offset, bytes, data);
}

static vxm_status add_flags(vxm_tree *tree, vxm_branch *node, const char *flags, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        vxm_branch *flag;
        VXM_TRY(vxm_tree_add(tree, node, "", &flag));
        flag->number = flags[i] != 0;
    }
    return VXM_OK;
}

/* Moves `at` past a value that is no level. Arrays of bytes count only as flags of what is valid. */
static vxm_status read_value(vxm_tree *tree, const vxm_blob *data, int type, vxm_branch *node, int64_t *at)
{
    const int width = type == BOOLEAN ? 1 : type == INT32 || type == UINT32 ? 4 : 8;
    const int64_t start = *at;
    if (type == TEXT) {
        while (vxm_blob_integer(data, *at, 2))
            *at += 2;
        *at += 2;
        return vxm_tree_keep_utf16(tree, data->data + start, (*at - start) / 2 - 1, &node->text);
    }
    if (type < BOOLEAN || type > BYTES || width > data->size - start)
        return VXM_DAMAGED(tree->file, "its metadata has an entry of unknown type, or breaks off");
    *at += width;
    if (type != BYTES) {
        node->number = type == REAL ? vxm_blob_real(data, start, 8)
                                    : (double)(type == UINT32 ? vxm_blob_integer : vxm_blob_signed)(data, start, width);
        return VXM_OK;
    }
    const int64_t count = vxm_blob_signed(data, start, 8);
    if (count < 0 || count > data->size - *at)
        return VXM_DAMAGED(tree->file, "its metadata breaks off");
    *at += count;
    return vxm_ends_with(node->name, "Valid") ? add_flags(tree, node, data->data + start + 8, count) : VXM_OK;
}

/* An entry is its type, its name and its value. A level's entries are followed by an index of 8 bytes for each. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static vxm_status read_entries(vxm_tree *tree, const vxm_blob *data, int64_t at, int64_t count, vxm_branch *parent)
{
    for (; count > 0 && at + 2 <= data->size; count--) {
        const int64_t start = at, units = vxm_blob_integer(data, at + 1, 1);
        const int type = (int)vxm_blob_integer(data, at, 1);
        const char *name;
        vxm_branch *node;
        at += 2 + 2 * units;
        if (at > data->size)
            return VXM_DAMAGED(tree->file, "its metadata breaks off");
        VXM_TRY(vxm_tree_keep_utf16(tree, data->data + start + 2, units, &name));
        VXM_TRY(vxm_tree_add(tree, parent, name, &node));
        if (type != LEVEL) {
            VXM_TRY(read_value(tree, data, type, node, &at));
            continue;
        }
        const int64_t entries = vxm_blob_integer(data, at, 4), length = vxm_blob_signed(data, at + 4, 8);
        if (length < at + 12 - start || length > data->size - start)
            return VXM_DAMAGED(tree->file, "its metadata breaks off");
        VXM_TRY(read_entries(tree, &(vxm_blob){data->data, start + length, false}, at + 12, entries, node));
        at = start + length + 8 * entries;
    }
    return VXM_OK;
}

static vxm_status inflate_metadata(vxm_tree *tree, vxm_blob *data)
{
    enum { HEADER = 12 };
    for (int64_t room = 16 * data->size;
         data->size > HEADER && room <= MOST_INFLATED_BYTES && room <= 4096 * data->size; room *= 4) {
        vxm_coder coder = {0};
        char *plain;
        VXM_NEW(tree->owner, plain, room + 1);
        const int64_t made = vxm_decode_step(&coder, VXM_ZLIB, data->data + HEADER, data->size - HEADER, plain, room);
        vxm_coder_stop(&coder);
        if (made >= 0) {
            *data = (vxm_blob){plain, made, false};
            return VXM_OK;
        }
    }
    return VXM_DAMAGED(tree->file, "its metadata does not inflate");
}

/* Version 2 has <NAME runtype="TYPE" value="VALUE"/>, and <NAME runtype="CLxListVariant"> for a level. */
static void restate_xml(vxm_branch *node) // NOLINT(misc-no-recursion)
{
    const vxm_branch *value = vxm_branch_at(node, "value");
    if (value && value->text) {
        node->text = value->text;
        node->number = strcmp(value->text, "true") == 0 ? 1 : strcmp(value->text, "false") == 0 ? 0 : NAN;
    }
    while (node->first &&
           vxm_find_name(node->first->name, (const char *const[]){"runtype", "value", "version", NULL}) >= 0)
        node->first = node->first->next;
    for (vxm_branch *child = node->first; child; child = child->next)
        restate_xml(child);
}

vxm_status vxm_nd2_read_metadata(const vxm_nd2_map *map, const char *name, const char *ending,
                                 const vxm_branch **contents)
{
    const vxm_phrase chunk = vxm_phrase_of("%s%s%s", name, map->is_xml ? "" : "LV", ending);
    vxm_xml_source source = {.offset = find_chunk(map, chunk.text)};
    vxm_tree *tree;
    vxm_blob data;
    *contents = NULL;
    if (!source.offset)
        return VXM_OK;
    VXM_TRY(vxm_tree_create(map->owner, map->file, &tree));
    VXM_TRY(vxm_nd2_enter_chunk(map->file, &source.offset, &source.bytes));
    if (map->is_xml) {
        VXM_TRY(vxm_tree_read_xml(tree, &source));
        restate_xml(&tree->root);
        *contents = vxm_first_child(tree->root.first);
        return VXM_OK;
    }
    VXM_TRY(vxm_blob_load(map->owner, map->file, source.offset, source.bytes, &data));
    if (*data.data == COMPRESSED)
        VXM_TRY(inflate_metadata(tree, &data));
    VXM_TRY(read_entries(tree, &data, 0, 1, &tree->root));
    *contents = tree->root.first;
    return VXM_OK;
}

/* ImageJ's binary tags. One holds blocks and the other their lengths. The first block lists the kinds of the others,
 * each with its count: the image's info, a label for each page, a colour table for each channel. */
#include "io/field.h"
#include "io/formats/tiff/describe.h"
#include "io/formats/tiff/flavours.h"

#include <iconv.h>
#include <string.h>

enum { MARK = 0x494a494a, INFO = 0x696e666f, LABELS = 0x6c61626c, TABLES = 0x6c757473, TABLE_BYTES = 768 };

/* Stops at what is not valid. Returns how many bytes it made, or -1 if there is no memory. */
static int64_t recode(const char *from_encoding, const char *from, int64_t size, const char *to_encoding, char *to)
{
    iconv_t converter = iconv_open(to_encoding, from_encoding);
    size_t left = (size_t)size, room = 2 * left;
    if ((intptr_t)converter == -1)
        return -1;
    iconv(converter, (char **)&from, &left, &to, &room);
    iconv_close(converter);
    return 2 * size - (int64_t)room;
}

static vxm_status cannot_recode(vxm_runtime *runtime, const char *path)
{
    return VXM_FAIL(runtime, VXM_ERROR_SPACE, "out of memory while converting the UTF-16 text of %s", path);
}

static vxm_status text_of(vxm_array *array, const vxm_blob *block, char **text)
{
    VXM_NEW(array->owner, *text, 2 * block->size + 1);
    const char *encoding = block->big_endian ? "UTF-16BE" : "UTF-16LE";
    return recode(encoding, block->data, block->size, "UTF-8", *text) < 0 ? cannot_recode(array->runtime, array->path)
                                                                          : VXM_OK;
}

typedef struct reading {
    vxm_array *array;
    int64_t channel_count;
    int64_t stride; /* pages from one channel to the next */
    vxm_channel *channels;
    vxm_blob *labels; /* the first line of each channel's first page */
    bool labels_vary; /* within a channel, so that they are no names */
} reading;

static void note_label(reading *job, int64_t page, vxm_blob label)
{
    vxm_blob *first = &job->labels[page / job->stride % job->channel_count];
    for (int64_t at = 0; at < label.size; at += 2) {
        if (vxm_blob_integer(&label, at, 2) == '\n')
            label.size = at;
    }
    if (!first->data)
        *first = label;
    job->labels_vary |= first->size != label.size || memcmp(first->data, label.data, (size_t)label.size) != 0;
}

static vxm_status read_block(reading *job, int64_t kind, int64_t index, const vxm_blob *block)
{
    const unsigned char *bytes = (const unsigned char *)block->data;
    char *text;
    if (kind == LABELS)
        note_label(job, index, *block);
    if (kind == TABLES && index < job->channel_count && block->size == TABLE_BYTES)
        job->channels[index].colour = (uint32_t)(bytes[255] << 16 | bytes[511] << 8 | bytes[767]);
    if (kind != INFO)
        return VXM_OK;
    VXM_TRY(text_of(job->array, block, &text));
    return vxm_set_description(job->array, text);
}

static vxm_status keep_channels(reading *job)
{
    vxm_channel *kept;
    bool any = false;
    for (int64_t c = 0; c < job->channel_count; c++) {
        char *name = NULL;
        if (job->channel_count > 1 && !job->labels_vary && job->labels[c].size)
            VXM_TRY(text_of(job->array, &job->labels[c], &name));
        job->channels[c].name = name;
        any |= name || job->channels[c].colour;
    }
    if (!any)
        return VXM_OK;
    VXM_TRY(vxm_new_channels(job->array, job->channel_count, &kept));
    memcpy(kept, job->channels, (size_t)job->channel_count * sizeof *kept);
    return VXM_OK;
}

vxm_status vxm_imagej_read_notes(vxm_array *array, const vxm_tiff_tags *tags)
{
    vxm_blob lengths, blocks;
    VXM_TRY(vxm_tiff_load_tag(tags, VXM_TAG_IMAGEJ_LENGTHS, 0, &lengths));
    VXM_TRY(vxm_tiff_load_tag(tags, VXM_TAG_IMAGEJ_BLOCKS, 0, &blocks));
    const char *channel = strchr(array->axes, 'c');
    reading job = {array, vxm_array_side(array, VXM_C), .stride = 1};
    if (vxm_blob_integer(&blocks, 0, 4) != MARK || job.channel_count > blocks.size)
        return VXM_OK;
    for (int d = array->rank - 1; channel && array->axes[d] != 'c'; d--)
        job.stride *= array->shape[d];
    VXM_NEW(tags->owner, job.channels, job.channel_count);
    VXM_NEW(tags->owner, job.labels, job.channel_count);
    const int64_t list_bytes = VXM_MIN(vxm_blob_integer(&lengths, 0, 4), blocks.size);
    for (int64_t entry = 4, number = 1, at = list_bytes; entry + 8 <= list_bytes; entry += 8) {
        const int64_t count = vxm_blob_integer(&blocks, entry + 4, 4);
        for (int64_t i = 0; i < count && 4 * number < lengths.size; i++, number++) {
            const int64_t size = VXM_MIN(vxm_blob_integer(&lengths, 4 * number, 4), blocks.size - at);
            VXM_TRY(read_block(&job, vxm_blob_integer(&blocks, entry, 4), i,
                               &(vxm_blob){blocks.data + at, size, blocks.big_endian}));
            at += size;
        }
    }
    return keep_channels(&job);
}

static void end_block(vxm_tiff_notes *notes, int64_t bytes)
{
    notes->lengths[notes->count++] = (uint32_t)bytes;
    notes->size += bytes;
}

static vxm_status add_text(const vxm_writer *writer, const char *text, vxm_tiff_notes *notes)
{
    const int64_t bytes = recode("UTF-8", text, (int64_t)strlen(text), "UTF-16LE", notes->blocks + notes->size);
    end_block(notes, bytes);
    return bytes < 0 ? cannot_recode(writer->runtime, writer->path) : VXM_OK;
}

/* The channel varies fastest, so every page past the first few repeats a label. */
static vxm_status add_labels(const vxm_writer *writer, int64_t pages, vxm_tiff_notes *notes)
{
    const vxm_metadata *metadata = vxm_metadata_of(&writer->info);
    const char *from = notes->blocks + notes->size;
    for (int64_t page = 0; page < VXM_MIN(pages, metadata->channel_count); page++)
        VXM_TRY(add_text(writer, metadata->channels[page].name ? metadata->channels[page].name : "", notes));
    for (int64_t page = metadata->channel_count; page < pages; page++) {
        const uint32_t bytes = notes->lengths[notes->count - metadata->channel_count];
        memcpy(notes->blocks + notes->size, from, bytes);
        from += bytes;
        end_block(notes, bytes);
    }
    return VXM_OK;
}

static void add_table(uint32_t colour, vxm_tiff_notes *notes)
{
    for (int i = 0; i < TABLE_BYTES; i++) {
        const uint32_t brightest = colour ? colour >> (16 - i / 256 * 8) & 255 : 255;
        notes->blocks[notes->size + i] = (char)(brightest * (uint32_t)(i % 256) / 255);
    }
    end_block(notes, TABLE_BYTES);
}

vxm_status vxm_imagej_make_notes(const vxm_writer *writer, vxm_tiff_notes *notes)
{
    const vxm_info *info = &writer->info;
    const vxm_metadata *metadata = vxm_metadata_of(info);
    const int64_t repeats = info->size[VXM_Z] * info->size[VXM_T];
    int64_t label_bytes = 0;
    for (int64_t c = 0; c < metadata->channel_count; c++) {
        label_bytes += metadata->channels[c].name ? 2 * (int64_t)strlen(metadata->channels[c].name) * repeats : 0;
        notes->has_colours |= metadata->channels[c].colour && metadata->channel_count > 1;
    }
    const bool labelled = label_bytes > 0 && label_bytes <= VXM_MOST_ATTACHED_BYTES; /* the extras name them too */
    const int64_t info_bytes = metadata->description ? 2 * (int64_t)strlen(metadata->description) : 0;
    const int64_t counts[] = {info_bytes > 0, labelled * repeats * metadata->channel_count,
                              notes->has_colours * metadata->channel_count};
    uint32_t list[7] = {MARK};
    int64_t listed = 1;
    for (int kind = 0; kind < 3; kind++) {
        list[listed] = (uint32_t[]){INFO, LABELS, TABLES}[kind];
        list[listed + 1] = (uint32_t)counts[kind];
        listed += counts[kind] ? 2 : 0;
    }
    if (listed == 1)
        return VXM_OK;
    VXM_NEW(writer->owner, notes->lengths, 1 + counts[0] + counts[1] + counts[2]);
    VXM_NEW(writer->owner, notes->blocks, 4 * listed + info_bytes + labelled * label_bytes + counts[2] * TABLE_BYTES);
    memcpy(notes->blocks, list, 4 * (size_t)listed);
    end_block(notes, 4 * listed);
    if (counts[0])
        VXM_TRY(add_text(writer, metadata->description, notes));
    VXM_TRY(add_labels(writer, counts[1], notes));
    for (int64_t c = 0; c < counts[2]; c++)
        add_table(metadata->channels[c].colour, notes);
    return VXM_OK;
}

/* Reading and writing models. Every part is a whole number of little-endian 32-bit words. */
#include "io/model.h"

#include "base/box.h"
#include "base/checksum.h"
#include "base/info.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    WORD = sizeof(uint32_t),
    LONGEST_SETTINGS = 2 * VXM_MOST_MODEL_SETTINGS * (VXM_LONGEST_MODEL_SETTING + 1) + WORD
};

typedef struct preamble {
    char magic[8];
    uint32_t version;
} preamble;

static const preamble current = {"VXMODEL", VXM_MODEL_VERSION};
_Static_assert(sizeof(preamble) == 12 && sizeof(vxm_model_head) == 64 && sizeof(vxm_tree_node) == 12, "as stored");
_Static_assert(sizeof(vxm_model_channels) == 128 && sizeof(vxm_model_inputs) == 16, "as stored");

static vxm_status damaged(const vxm_file *file, const char *how)
{
    return VXM_FAIL(file->runtime, VXM_ERROR_INPUT, "the model %s is damaged: %s. Copy it again, or train it anew",
                    file->path, how);
}

vxm_status vxm_model_open(vxm_owner *owner, vxm_file_source source, vxm_file **file)
{
    preamble found = {0};
    const char *path = source.path;
    VXM_TRY(vxm_file_open_source(owner, source, file));
    VXM_TRY(vxm_file_read(*file, 0, VXM_MIN((*file)->size, (int64_t)sizeof found), &found));
    if (memcmp(found.magic, current.magic, sizeof found.magic) != 0)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s is not a model. Name a %s file that train wrote", path,
                        VXM_MODEL_EXTENSION);
    if (found.version > VXM_MODEL_VERSION)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "the model %s has format version %" PRIu32 ", but voxmill %s reads up to version %d. Use a "
                        "newer voxmill, or train it anew",
                        path, found.version, VXM_VERSION, VXM_MODEL_VERSION);
    return found.version ? VXM_OK : damaged(*file, "it has no version");
}

typedef struct cursor {
    const vxm_file *file;
    const char *at, *end;
} cursor;

static vxm_status take(cursor *c, int64_t bytes, const void **part)
{
    if (bytes > c->end - c->at)
        return damaged(c->file, "it ends too early");
    *part = c->at;
    c->at += bytes;
    return VXM_OK;
}

static vxm_status read_head(cursor *c, vxm_model_head *head)
{
    const void *part;
    VXM_TRY(take(c, sizeof *head, &part));
    memcpy(head, part, sizeof *head);
    bool sound = head->unit <= VXM_INCH && (head->dimensions == 2 || head->dimensions == 3) && head->features > 0 &&
                 head->classes >= 2 && head->classes <= VXM_MOST_CLASSES && head->trees > 0 &&
                 head->trees <= VXM_MOST_TREES && head->settings_bytes % WORD == 0 &&
                 head->settings_bytes <= LONGEST_SETTINGS && isfinite(head->levels[0]) && isfinite(head->levels[1]);
    for (int axis = 0; axis < 3; axis++)
        sound = sound && isfinite(head->voxel_size[axis]) && head->voxel_size[axis] >= 0;
    return sound ? VXM_OK : damaged(c->file, "its header is impossible");
}

static vxm_status read_channels(cursor *c, vxm_model_channels *channels)
{
    const void *part;
    VXM_TRY(take(c, sizeof *channels, &part));
    memcpy(channels, part, sizeof *channels);
    const bool picked = channels->count > 0 && channels->count < channels->among &&
                        channels->first <= channels->among - channels->count;
    const bool sound = (picked || !channels->among) && !channels->name[sizeof channels->name - 1] &&
                       (channels->count == 1 || !*channels->name);
    return sound ? VXM_OK : damaged(c->file, "its channels are impossible");
}

static vxm_status read_inputs(cursor *c, vxm_model *model)
{
    vxm_model_inputs *inputs = &model->inputs;
    const void *part;
    VXM_TRY(take(c, sizeof *inputs, &part));
    memcpy(inputs, part, sizeof *inputs);
    const int64_t count = (int64_t)inputs->channels + inputs->extras;
    if (count > VXM_MOST_MODEL_CHANNELS || inputs->names_bytes > VXM_LONGEST_MODEL_NAMES || inputs->names_bytes % WORD)
        return damaged(c->file, "its inputs are impossible");
    VXM_TRY(take(c, count * (int64_t)sizeof *model->levels, &part));
    memcpy(model->levels, part, (size_t)count * sizeof *model->levels);
    VXM_TRY(take(c, inputs->names_bytes, &part));
    model->names = part;
    uint32_t names = 0;
    for (uint32_t i = 0; i < inputs->names_bytes; i++)
        names += !model->names[i];
    bool sound = inputs->channels || names >= model->head.features;
    for (int64_t i = 0; i < count; i++)
        sound = sound && isfinite(model->levels[i][0]) && isfinite(model->levels[i][1]);
    return sound ? VXM_OK : damaged(c->file, "its inputs are impossible");
}

static vxm_status read_classes(cursor *c, vxm_model *model)
{
    const void *part;
    VXM_TRY(take(c, (int64_t)model->head.classes * WORD, &part));
    model->classes = part;
    for (uint32_t i = 0; i < model->head.classes; i++) {
        if (model->classes[i] <= (i ? model->classes[i - 1] : 0))
            return damaged(c->file, "its classes are out of order");
    }
    return VXM_OK;
}

/* Texts that each end with a zero, and then at least one zero more. */
static vxm_status read_settings(cursor *c, vxm_model *model)
{
    const void *part;
    const uint32_t bytes = model->head.settings_bytes;
    VXM_TRY(take(c, bytes, &part));
    const char *text = part;
    bool sound = bytes > 0 && !text[bytes - 1] && !text[bytes - 2];
    int count = 0;
    for (uint32_t i = 0; i < bytes; i++)
        sound = sound && ((unsigned char)text[i] >= ' ' || strchr("\t\n\v\f\r", text[i]));
    for (; sound && *text && count < 2 * VXM_MOST_MODEL_SETTINGS; text += strlen(text) + 1)
        model->settings[count++] = text;
    return sound && !*text && count % 2 == 0 ? VXM_OK : damaged(c->file, "its settings are unreadable");
}

static vxm_status read_tree(cursor *c, const vxm_model_head *head, const vxm_tree_node **tree)
{
    const void *part;
    VXM_TRY(take(c, WORD, &part));
    const uint32_t count = *(const uint32_t *)part;
    VXM_TRY(take(c, (int64_t)count * (int64_t)sizeof **tree, &part));
    *tree = part;
    bool sound = count > 0;
    for (uint32_t i = 0; i < count && sound; i++) {
        const vxm_tree_node *node = &(*tree)[i];
        sound = node->feature == VXM_LEAF ? node->next < head->classes
                                          : node->feature < head->features && node->next > i && node->next < count - 1;
    }
    return sound ? VXM_OK : damaged(c->file, "a tree leads nowhere");
}

vxm_status vxm_model_read(vxm_owner *owner, const vxm_file *file, vxm_model *model)
{
    char *bytes;
    const void *stored;
    *model = (vxm_model){0};
    VXM_NEW(owner, bytes, file->size);
    VXM_TRY(vxm_file_read(file, 0, file->size, bytes));
    cursor c = {file, bytes, bytes + file->size};
    VXM_TRY(take(&c, sizeof(preamble), &stored));
    VXM_TRY(read_head(&c, &model->head));
    model->version = ((const preamble *)stored)->version;
    model->inputs.channels = 1;
    memcpy(model->levels, model->head.levels, sizeof model->head.levels);
    if (model->version > 1) {
        VXM_TRY(read_channels(&c, &model->channels));
        VXM_TRY(read_inputs(&c, model));
    }
    VXM_TRY(read_classes(&c, model));
    VXM_TRY(read_settings(&c, model));
    for (uint32_t i = 0; i < model->head.trees; i++)
        VXM_TRY(read_tree(&c, &model->head, &model->trees[i]));
    const uint32_t checksum = vxm_crc32(0, bytes, c.at - bytes);
    VXM_TRY(take(&c, WORD, &stored));
    if (*(const uint32_t *)stored != checksum)
        return damaged(file, "its checksum is wrong");
    return c.at == c.end ? VXM_OK : damaged(file, "something follows its end");
}

typedef struct model_writer {
    vxm_model_sink put;
    void *state;
    uint32_t checksum;
} model_writer;

static vxm_status put(model_writer *writer, const void *data, size_t bytes)
{
    writer->checksum = vxm_crc32(writer->checksum, data, (int64_t)bytes);
    return writer->put(writer->state, data, (int64_t)bytes);
}

static vxm_status put_head(model_writer *writer, const vxm_model *model)
{
    vxm_model_head head = model->head;
    char settings[LONGEST_SETTINGS] = {0};
    size_t used = 0;
    for (const char *const *text = model->settings; *text; text++) {
        vxm_append(settings + used, VXM_LONGEST_MODEL_SETTING + 1, "%s", *text);
        used += strlen(settings + used) + 1;
    }
    head.settings_bytes = (uint32_t)vxm_round_up((int64_t)used + 1, WORD);
    preamble start = current;
    start.version = model->version;
    VXM_TRY(put(writer, &start, sizeof start));
    memcpy(head.levels, model->levels, sizeof head.levels);
    VXM_TRY(put(writer, &head, sizeof head));
    if (start.version > 1) {
        VXM_TRY(put(writer, &model->channels, sizeof model->channels));
        VXM_TRY(put(writer, &model->inputs, sizeof model->inputs));
        VXM_TRY(put(writer, model->levels, (model->inputs.channels + model->inputs.extras) * sizeof *model->levels));
        VXM_TRY(put(writer, model->names ? model->names : "", model->inputs.names_bytes));
    }
    VXM_TRY(put(writer, model->classes, (size_t)head.classes * WORD));
    return put(writer, settings, head.settings_bytes);
}

vxm_status vxm_model_write(const vxm_model *model, vxm_model_sink sink, void *state)
{
    model_writer writer = {sink, .state = state};
    VXM_TRY(put_head(&writer, model));
    for (const vxm_tree_node *const *tree = model->trees; tree < model->trees + model->head.trees; tree++)
        VXM_TRY(put(&writer, (const uint32_t *)*tree - 1, WORD + vxm_tree_size(*tree) * sizeof **tree));
    return sink(state, &writer.checksum, WORD);
}

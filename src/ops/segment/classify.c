/* Descriptors stream past the forest in batches. Refinement holds a frame's votes and graph whole, with energies in
 * fixed point, so that its result is exact. */
#include "ops/segment/classify.h"

#include "base/pool.h"
#include "kernels/elementary.cl"
#include "kernels/lookup.h"
#include "math/potts.h"
#include "ops/segment/descriptors.h"
#include "ops/segment/forest.h"

#include <inttypes.h>
#include <math.h>

#define ENERGY_UNIT 65536.0
enum { BLOCK_ROWS = 64, MOST_BATCH_ROWS = 128 * BLOCK_ROWS, CONTACT_BATCH = 512, SLACK_BYTES = 2048 };
enum { BATCH_ROW_BYTES = sizeof(vxm_descriptor_row) + VXM_MOST_CLASSES };

/* One frame. Supervoxels are numbered from 1 without gaps, so label n is node n - 1. */
typedef struct frame_work {
    vxm_owner owner;
    vxm_node *node;
    const vxm_classifier *of;
    uint32_t frame;
    int64_t supervoxels, first_contact, contacts;

    int64_t batch_rows;
    vxm_descriptor_row *batch;
    uint8_t *votes;

    vxm_potts field;
    float *tones; /* each supervoxel's denoised intensity */
} frame_work;

static int64_t graph_bytes(const vxm_classifier *classifier, int64_t supervoxels, int64_t contacts)
{
    if (!classifier->contacts)
        return SLACK_BYTES;
    return vxm_potts_bytes(supervoxels, contacts, (int)classifier->model.head.classes) +
           supervoxels * (int64_t)sizeof(float) + SLACK_BYTES;
}

static vxm_status claim_room(vxm_node *node, const vxm_classifier *classifier, int64_t supervoxels, int64_t contacts,
                             int64_t batch_rows)
{
    static const char cure[] = "use larger supervoxels, or --refine none";
    const vxm_phrase what =
        vxm_phrase_of("refining %" PRId64 " supervoxels with %" PRId64 " contacts", supervoxels, contacts);
    if (classifier->contacts && VXM_MAX(supervoxels, contacts) > VXM_MOST_CUT_EDGES)
        return VXM_FAIL(node->graph->runtime, VXM_ERROR_INPUT, "%s is past the limit of %d contacts in a frame; %s",
                        what.text, VXM_MOST_CUT_EDGES, cure);
    return vxm_claim_room(node, what.text,
                          graph_bytes(classifier, supervoxels, contacts) + batch_rows * BATCH_ROW_BYTES, cure);
}

vxm_status vxm_check_refinement(vxm_node *node, const vxm_classifier *classifier, int64_t supervoxels, int64_t contacts)
{
    return claim_room(node, classifier, supervoxels, contacts, 1);
}

/* Tree by tree, so that one stays in the cache. */
static vxm_status vote_on_block(void *state, int64_t block, int worker)
{
    (void)worker;
    const frame_work *f = state;
    const vxm_model *model = &f->of->model;
    const int64_t first = block * BLOCK_ROWS, end = VXM_MIN(first + BLOCK_ROWS, f->batch_rows);
    memset(f->votes + first * model->head.classes, 0, (size_t)(end - first) * model->head.classes);
    for (uint32_t tree = 0; tree < model->head.trees; tree++) {
        for (int64_t row = first; row < end; row++)
            f->votes[row * model->head.classes + vxm_tree_class(model->trees[tree], f->batch[row].values)]++;
    }
    return VXM_OK;
}

static vxm_status put_class(const frame_work *f, int64_t index, const uint8_t *votes, int label)
{
    const vxm_model *model = &f->of->model;
    const uint32_t value = model->classes[label];
    const vxm_lookup_row row = {f->frame, (uint32_t)index + 1, f->of->only ? value == f->of->only : value,
                                vxm_float_bits((float)votes[label] / (float)model->head.trees)};
    VXM_TRY(vxm_table_append(f->of->votes, 1, votes));
    return vxm_table_append(vxm_node_rows(f->node), 1, &row);
}

/* The votes go into the field, or without one straight to the node's rows. */
static vxm_status vote(frame_work *f, vxm_table *descriptors, int64_t first, int64_t most_rows)
{
    const int classes = (int)f->of->model.head.classes;
    VXM_NEW(&f->owner, f->batch, most_rows);
    VXM_NEW(&f->owner, f->votes, most_rows * classes);
    for (int64_t done = 0; done < f->supervoxels; done += most_rows) {
        f->batch_rows = VXM_MIN(most_rows, f->supervoxels - done);
        for (int64_t i = 0; i < f->batch_rows; i++)
            VXM_TRY(vxm_table_get(descriptors, first + done + i, 1, &f->batch[i]));
        VXM_TRY(vxm_parallel(f->owner.runtime, vxm_divide_up(f->batch_rows, BLOCK_ROWS), vote_on_block, f));
        for (int64_t i = 0; i < f->batch_rows; i++) {
            const uint8_t *votes = f->votes + i * classes;
            if (!f->tones) {
                VXM_TRY(put_class(f, done + i, votes, vxm_most_voted(votes, classes)));
                continue;
            }
            memcpy(f->field.votes + (done + i) * classes, votes, (size_t)classes);
            f->field.labels[done + i] = (uint8_t)vxm_most_voted(votes, classes);
            f->tones[done + i] = f->batch[i].values[VXM_OF_DENOISED];
        }
    }
    return VXM_OK;
}

static double squared_step(const frame_work *f, int64_t edge)
{
    const vxm_arc *arcs = &f->field.cut.arcs[2 * edge];
    const double step = (double)f->tones[arcs[0].to] - f->tones[arcs[1].to];
    return step * step;
}

/* Until the totals are known, a weight holds the bits of its area. */
static vxm_status join_contacts(frame_work *f, double *areas, double *steps)
{
    vxm_meeting rows[CONTACT_BATCH];
    for (int64_t edge = 0; edge < f->contacts; edge++) {
        const vxm_meeting *row = &rows[edge % CONTACT_BATCH];
        if (row == rows)
            VXM_TRY(vxm_table_get(vxm_node_rows(f->of->contacts), f->first_contact + edge,
                                  VXM_MIN(CONTACT_BATCH, f->contacts - edge), rows));
        vxm_cut_join(&f->field.cut, (int32_t)row->label - 1, (int32_t)row->other - 1);
        f->field.weights[edge] = (int32_t)vxm_float_bits(row->amount);
        *areas += row->amount;
        *steps += squared_step(f, edge);
    }
    return VXM_OK;
}

/* A supervoxel with the mean area of contact pays the smoothness if all its neighbours differ from it. Contrast lowers
 * that as in Rother, Kolmogorov and Blake (2004). Half a vote for each class keeps -log p finite. */
static vxm_status weigh(frame_work *f)
{
    const vxm_model_head *head = &f->of->model.head;
    double areas = 0, steps = 0;
    VXM_TRY(join_contacts(f, &areas, &steps));
    const double per_area = areas > 0 ? ENERGY_UNIT * f->of->smoothness * (double)f->supervoxels / (2 * areas) : 0;
    const double per_step = f->of->refinement == VXM_BY_CONTRAST && steps > 0 ? (double)f->contacts / (2 * steps) : 0;
    for (int64_t edge = 0; edge < f->contacts; edge++) {
        const double area = vxm_bits_float((uint32_t)f->field.weights[edge]);
        const float similarity = per_step > 0 ? vxm_expf((float)(-per_step * squared_step(f, edge))) : 1;
        f->field.weights[edge] = (int32_t)fmin(rint(per_area * area * similarity), VXM_MOST_CAPACITY);
    }
    for (uint32_t votes = 0; votes <= head->trees; votes++) {
        const float share = (float)(2 * votes + 1) / (float)(2 * head->trees + head->classes);
        f->field.costs[votes] = (int32_t)rint(-ENERGY_UNIT * vxm_logf(share));
    }
    return VXM_OK;
}

/* A thin or small class can cost more than it is worth everywhere. Its supervoxels then keep their votes' class. */
static void restore_erased(const frame_work *f, vxm_classification *outcome)
{
    const vxm_potts *field = &f->field;
    for (bool again = true; again;) {
        bool present[VXM_MOST_CLASSES] = {0};
        again = false;
        for (int64_t i = 0; i < f->supervoxels; i++)
            present[field->labels[i]] = true;
        for (int64_t i = 0; i < f->supervoxels; i++) {
            const int voted = vxm_most_voted(field->votes + i * field->classes, field->classes);
            if (present[voted])
                continue;
            field->labels[i] = (uint8_t)voted;
            outcome->restored = f->of->model.classes[voted];
            again = true;
        }
    }
}

static vxm_status refine(frame_work *f, vxm_classification *outcome)
{
    const vxm_potts *field = &f->field;
    VXM_TRY(weigh(f));
    outcome->energy[0] = (double)vxm_potts_energy(field) / ENERGY_UNIT;
    VXM_TRY(vxm_potts_minimise(field));
    restore_erased(f, outcome);
    outcome->energy[1] = (double)vxm_potts_energy(field) / ENERGY_UNIT;
    for (int64_t i = 0; i < f->supervoxels; i++) {
        const uint8_t *votes = field->votes + i * field->classes;
        outcome->changed += field->labels[i] != vxm_most_voted(votes, field->classes);
        VXM_TRY(put_class(f, i, votes, field->labels[i]));
    }
    return VXM_OK;
}

static vxm_status classify(frame_work *f, vxm_table *descriptors, vxm_classification *outcome)
{
    int64_t first, end, end_contact = 0;
    VXM_TRY(vxm_rows_of_frame(descriptors, f->frame, &first, &end));
    if (f->of->contacts)
        VXM_TRY(vxm_rows_of_frame(vxm_node_rows(f->of->contacts), f->frame, &f->first_contact, &end_contact));
    f->supervoxels = end - first;
    f->contacts = end_contact - f->first_contact;
    *outcome = (vxm_classification){.supervoxels = f->supervoxels};
    const int64_t spare = vxm_room_to_claim(f->node) - graph_bytes(f->of, f->supervoxels, f->contacts);
    const int64_t batch_rows = VXM_MAX(VXM_MIN(VXM_MIN(spare / BATCH_ROW_BYTES, MOST_BATCH_ROWS), f->supervoxels), 1);
    VXM_TRY(claim_room(f->node, f->of, f->supervoxels, f->contacts, batch_rows));
    if (f->of->contacts) {
        VXM_NEW(&f->owner, f->tones, f->supervoxels);
        VXM_TRY(vxm_potts_create(&f->owner, (int32_t)f->supervoxels, (int32_t)f->contacts,
                                 (int)f->of->model.head.classes, &f->field));
    }
    VXM_TRY(vote(f, descriptors, first, batch_rows));
    return f->tones ? refine(f, outcome) : VXM_OK;
}

vxm_status vxm_classify_frame(vxm_node *node, const vxm_classifier *classifier, vxm_table *descriptors, uint32_t frame,
                              vxm_classification *outcome)
{
    frame_work f = {{.runtime = node->graph->runtime}, node, classifier, .frame = frame};
    const vxm_status status = classify(&f, descriptors, outcome);
    vxm_empty(&f.owner);
    return status;
}

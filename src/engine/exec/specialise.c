/* Generates the text of a specialised kernel. The epilogue has a block for each formula, in the order of the steps, and
 * calls the value of step i `v<i>`, counting only those that it uses, so that equal chains get equal text. */
#include "engine/exec/specialise.h"

extern const char vxm_formulas_program[];
static const vxm_kernel formulas_kernel = {"formulas", vxm_formulas_program, .params_bytes = sizeof(vxm_no_params),
                                           .gpu_name = "voxelwise", .gpu_grid = vxm_voxelwise_grid};

typedef struct writer {
    const vxm_pass *pass;
    int last; /* the step that the others are fused into */
    vxm_specialised *made;
    vxm_text libraries, body;
    int *numbers; /* of each step's value, from 1 */
    int value_count, constant_count;
} writer;

static bool is_member(const vxm_pass *pass, int index, int last)
{
    return index == last || pass->steps[index].fused_into == last;
}

static int add_input(vxm_specialised *made, int step, int input)
{
    made->inputs[made->input_count].step = step;
    made->inputs[made->input_count].input = input;
    return made->input_count++;
}

static int type_of(const writer *w, int index)
{
    return (int)w->pass->steps[index].node->info.type;
}

static void add_library(writer *w, int index)
{
    const char *library = w->pass->steps[index].work->formula.library;
    for (int i = 0; i < index; i++) {
        if (is_member(w->pass, i, w->last) && i != w->made->base && w->pass->steps[i].work->formula.library == library)
            return;
    }
    if (library && library != w->made->kernel.program)
        vxm_add_text(&w->libraries, "%s", library);
}

static void add_formula(writer *w, int index)
{
    const vxm_step *step = &w->pass->steps[index];
    const vxm_formula *formula = &step->work->formula;
    for (int input = 0; input < step->input_count; input++) {
        const int from = step->inputs[input];
        if (w->numbers[from])
            continue;
        const int slot = add_input(w->made, index, input);
        w->numbers[from] = ++w->value_count;
        vxm_add_text(&w->body,
                     "const uint32_t v%d = vxm_load_word(call->in[%d], %d, vxm_index(&call->tile.in[%d], x, y, z));\n",
                     w->numbers[from], slot, type_of(w, from), slot);
    }
    w->numbers[index] = ++w->value_count;
    vxm_add_text(&w->body, "uint32_t v%d;\n{\nconst uint32_t in[] = {", w->numbers[index]);
    for (int input = 0; input < step->input_count; input++)
        vxm_add_text(&w->body, "v%d, ", w->numbers[step->inputs[input]]);
    vxm_add_text(&w->body, "};\nconst int type = %d, types[] = {", type_of(w, index));
    for (int input = 0; input < step->input_count; input++)
        vxm_add_text(&w->body, "%d, ", type_of(w, step->inputs[input]));
    vxm_add_text(&w->body, "};\nconst uint32_t *constants = call->tile.constants + %d;\nuint32_t word;\n%s",
                 w->constant_count, formula->text ? formula->text : "");
    if (formula->write)
        formula->write(step->node, &w->body);
    vxm_add_text(&w->body, "\nv%d = vxm_narrow_word(word, type);\n}\n", w->numbers[index]);
    w->constant_count += formula->constant_count;
    w->made->cost += step->work->cost;
    add_library(w, index);
}

static vxm_status add_epilogue(vxm_owner *owner, writer *w, vxm_text *definitions)
{
    const int base = w->made->base;
    VXM_NEW(owner, w->numbers, w->last + 1);
    vxm_add_text(definitions, "#define VXM_STORED_TYPE %d\n", type_of(w, w->last));
    vxm_add_text(&w->libraries, "\n#undef VXM_PLAIN_KERNEL\n#define VXM_PLAIN_KERNEL(name, params_type)\n");
    if (base >= 0) {
        w->numbers[base] = ++w->value_count;
        vxm_add_text(&w->body, "const uint32_t v1 = vxm_narrow_word(own, %d);\n", type_of(w, base));
    }
    for (int i = 0; i <= w->last; i++) {
        if (is_member(w->pass, i, w->last) && i != base)
            add_formula(w, i);
    }
    VXM_TRY(vxm_check_cancelled(owner->runtime));
    vxm_add_text(&w->libraries,
                 "\nINLINE uint32_t vxm_epilogue(const vxm_call *call, int x, int y, int z, uint32_t own)\n{\n%sreturn "
                 "v%d;\n}\n",
                 w->body.characters, w->numbers[w->last]);
    w->made->kernel.epilogue = w->libraries.characters;
    return VXM_OK;
}

vxm_status vxm_specialise(vxm_owner *owner, const vxm_pass *pass, int index, vxm_specialised **made)
{
    const vxm_step *step = &pass->steps[index];
    const bool fused = vxm_takes_formula(pass, step);
    vxm_text definitions = {.owner = owner};
    vxm_specialised *own;
    *made = NULL;
    if (!pass->specialises || !vxm_pass_transfers(pass) || !step->work || step->fused_into >= 0 ||
        !(fused || step->work->specialise))
        return VXM_OK;
    VXM_NEW(owner, own, 1);
    *own = (vxm_specialised){formulas_kernel, .base = -1};
    for (int i = 0; i <= index; i++)
        own->base = is_member(pass, i, index) && !vxm_takes_formula(pass, &pass->steps[i]) ? i : own->base;
    if (own->base >= 0) {
        const vxm_step *base = &pass->steps[own->base];
        own->kernel = *base->work->kernel;
        own->cost = base->work->cost;
        for (int input = 0; input < base->input_count; input++)
            add_input(own, own->base, input);
        if (base->work->specialise)
            base->work->specialise(base->node, &own->kernel, &definitions);
    }
    if (fused)
        VXM_TRY(add_epilogue(owner, &(writer){pass, index, own, {.owner = owner}, .body.owner = owner}, &definitions));
    own->kernel.definitions = definitions.characters;
    *made = own;
    return vxm_check_cancelled(owner->runtime);
}

void vxm_fill_constants(const vxm_pass *pass, int index, int64_t frame, uint32_t constants[VXM_MAX_CONSTANTS])
{
    for (int i = 0; i <= index; i++) {
        const vxm_step *step = &pass->steps[i];
        if (!is_member(pass, i, index) || !vxm_takes_formula(pass, step) || !step->work->formula.constant_count)
            continue;
        step->work->formula.fill(step->node, frame, constants);
        constants += step->work->formula.constant_count;
    }
}

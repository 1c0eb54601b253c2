/* Each word multiplies the matrix on the right. CLIJ2 has the centres of voxels at halves. */
#include "workflow/clij/matrix.h"

#include "base/affine.h"
#include "base/elementary.h"
#include "base/os.h"
#include "base/text.h"

#include <string.h>

enum {
    CENTRE,
    BACK,
    SCALE,
    SCALE_X,
    TRANSLATE_X = SCALE_X + 3,
    ROTATE_X = TRANSLATE_X + 3,
    ROTATE = ROTATE_X + 3,
    SHEAR
};
static const char *const word_names[] = {"center",  "-center",    "scale",      "scaleX",     "scaleY",
                                         "scaleZ",  "translateX", "translateY", "translateZ", "rotateX",
                                         "rotateY", "rotateZ",    "rotate",     "shearXY",    "shearXZ",
                                         "shearYX", "shearYZ",    "shearZX",    "shearZY",    NULL};

static vxm_affine matrix_of(int word, double value, const int64_t size[3])
{
    vxm_affine made = VXM_IDENTITY;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t half = size[axis] / 2;
        if (word <= BACK)
            made.m[axis][3] = (double)(word == CENTRE ? -half : half);
        if (word == SCALE_X + axis || (word == SCALE && (axis < 2 || size[2] > 1)))
            made.m[axis][axis] = 1 / value;
        if (word == TRANSLATE_X + axis)
            made.m[axis][3] = value;
        if (word != ROTATE_X + axis && (word != ROTATE || axis < 2))
            continue;
        const int u = (axis + 1) % 3, v = (axis + 2) % 3;
        made.m[u][u] = made.m[v][v] = vxm_cos(value * M_PI / 180);
        made.m[u][v] = vxm_sin(value * M_PI / 180);
        made.m[v][u] = -made.m[u][v];
    }
    if (word >= SHEAR)
        made.m[word_names[word][5] - 'X'][word_names[word][6] - 'X'] = value;
    return made;
}

static vxm_status take_word(vxm_runtime *runtime, vxm_phrase word, const int64_t size[3], vxm_affine *all)
{
    char *sign = strchr(word.text, '=');
    const char *end = "";
    const double value = sign ? vxm_os_parse_number(sign + 1, &end) : NAN;
    int index;
    if (sign)
        *sign = '\0';
    VXM_TRY(vxm_parse_choice(runtime, "a word of the transform", word.text, word_names, &index));
    if (index > BACK &&
        (!sign || end == sign + 1 || *end || !(fabs(value) <= 1e9) || (index < TRANSLATE_X && value == 0)))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s in the transform needs a number, as in %s=2", word.text,
                        word.text);
    const vxm_affine next = matrix_of(index, value, size);
    *all = vxm_compose(all, &next);
    return VXM_OK;
}

vxm_status vxm_parse_clij_matrix(vxm_runtime *runtime, const char *text, const int64_t size[3], double numbers[12])
{
    vxm_affine all = VXM_IDENTITY;
    for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
        const size_t length = strcspn(text, " ");
        VXM_TRY(take_word(runtime, vxm_phrase_of("%.*s", (int)length, text), size, &all));
        text += length;
    }
    for (int row = 0; row < 3; row++)
        all.m[row][3] += (all.m[row][0] + all.m[row][1] + all.m[row][2] - 1) / 2;
    memcpy(numbers, all.m, sizeof all.m);
    return VXM_OK;
}

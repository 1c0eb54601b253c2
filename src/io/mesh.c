/* The three formats of meshes. Binary numbers are little-endian. */
#include "io/mesh.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { PLY, STL, OBJ, FORMATS };
enum { COUNTING = 1, VERTICES, TRIANGLES };
enum { STL_TITLE_BYTES = 80 };

vxm_status vxm_mesh_open(vxm_runtime *runtime, const char *path, const char *unit,
                         vxm_status (*put)(void *, const void *, int64_t), void *state, vxm_mesh_writer *out)
{
    static const char *const endings[FORMATS] = {".ply", ".stl", ".obj"};
    *out = (vxm_mesh_writer){runtime, put, state, unit && *unit ? unit : "unknown", .format = PLY};
    while (path && out->format < FORMATS && !vxm_ends_with(path, endings[out->format]))
        out->format++;
    if (out->format == FORMATS)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "the result is a mesh, so the output's name, %s, must end in .ply, .stl or .obj", path);
    return VXM_OK;
}

static vxm_status flush(vxm_mesh_writer *out)
{
    const size_t bytes = out->held;
    out->held = 0;
    return bytes ? out->put(out->state, out->buffer, (int64_t)bytes) : VXM_OK;
}

static vxm_status add(vxm_mesh_writer *out, const void *data, size_t bytes)
{
    VXM_TRY(out->held + bytes > sizeof out->buffer ? flush(out) : VXM_OK);
    memcpy(out->buffer + out->held, data, bytes);
    out->held += bytes;
    return VXM_OK;
}

static vxm_status add_text(vxm_mesh_writer *out, vxm_phrase line)
{
    return add(out, line.text, strlen(line.text));
}

bool vxm_mesh_next_pass(vxm_mesh_writer *out)
{
    out->pass += out->pass == COUNTING && out->format == STL ? 2 : 1;
    return out->pass <= TRIANGLES;
}

vxm_status vxm_mesh_vertex(vxm_mesh_writer *out, const float place[3])
{
    out->vertices += out->pass == COUNTING;
    if (out->pass != VERTICES)
        return VXM_OK;
    if (out->format == PLY)
        return add(out, place, 3 * sizeof *place);
    return add_text(out, vxm_phrase_of("v %.9g %.9g %.9g\n", place[0], place[1], place[2]));
}

static vxm_status add_facet(vxm_mesh_writer *out, const float *const places[3])
{
    double normal[3];
    float numbers[12];
    for (int axis = 0; axis < 3; axis++) {
        const int next = (axis + 1) % 3, last = (axis + 2) % 3;
        normal[axis] = ((double)places[1][next] - places[0][next]) * ((double)places[2][last] - places[0][last]) -
                       ((double)places[1][last] - places[0][last]) * ((double)places[2][next] - places[0][next]);
    }
    const double length = sqrt(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2]);
    for (int i = 0; i < 12; i++)
        numbers[i] = i >= 3 ? places[i / 3 - 1][i % 3] : (float)(length > 0 ? normal[i] / length : 0);
    VXM_TRY(add(out, numbers, sizeof numbers));
    return add(out, &(uint16_t){0}, sizeof(uint16_t));
}

vxm_status vxm_mesh_triangle(vxm_mesh_writer *out, uint32_t label, const uint32_t vertices[3],
                             const float *const places[3])
{
    out->triangles += out->pass == COUNTING;
    if (out->pass != TRIANGLES)
        return VXM_OK;
    if (out->format == STL)
        return add_facet(out, places);
    if (out->format == PLY) {
        VXM_TRY(add(out, &(uint8_t){3}, 1));
        return add(out, (uint32_t[]){vertices[0], vertices[1], vertices[2], label}, 4 * sizeof label);
    }
    VXM_TRY(label == out->group ? VXM_OK : add_text(out, vxm_phrase_of("g label_%" PRIu32 "\n", label)));
    out->group = label;
    return add_text(out, vxm_phrase_of("f %" PRIu32 " %" PRIu32 " %" PRIu32 "\n", vertices[0] + 1, vertices[1] + 1,
                                       vertices[2] + 1));
}

static vxm_status add_header(vxm_mesh_writer *out)
{
    const vxm_phrase title = vxm_phrase_of("voxmill; unit %s", out->unit);
    if (out->format == OBJ)
        return add_text(out, vxm_phrase_of("# %s\n", title.text));
    if (out->format == PLY)
        return add_text(out,
                        vxm_phrase_of("ply\nformat binary_little_endian 1.0\ncomment %s\nelement vertex %" PRId64
                                      "\nproperty float x\nproperty float y\nproperty float z\nelement face %" PRId64
                                      "\nproperty list uchar uint vertex_indices\nproperty uint label\nend_header\n",
                                      title.text, out->vertices, out->triangles));
    if (out->triangles > UINT32_MAX)
        return VXM_FAIL(out->runtime, VXM_ERROR_INPUT,
                        "STL holds up to 2^32 triangles, but the mesh has %" PRId64 ". Write PLY", out->triangles);
    VXM_TRY(add_text(out, vxm_phrase_of("%-*s", STL_TITLE_BYTES, title.text)));
    return add(out, &(uint32_t){(uint32_t)out->triangles}, sizeof(uint32_t));
}

vxm_status vxm_mesh_end_pass(vxm_mesh_writer *out)
{
    return out->pass == COUNTING ? add_header(out) : flush(out);
}

/* Writing triangles as binary PLY, binary STL or OBJ. The caller gives the whole mesh once in each pass, so that none
 * of it is held: the first counts, and each later one writes a part of the file. */
#ifndef VXM_IO_MESH_H
#define VXM_IO_MESH_H

#include "base/runtime.h"

typedef struct vxm_mesh_writer {
    vxm_runtime *runtime;
    vxm_status (*put)(void *state, const void *data, int64_t bytes);
    void *state;
    const char *unit;
    int format, pass;
    int64_t vertices, triangles;
    uint32_t group; /* the label of OBJ's current one */
    size_t held;
    char buffer[1 << 16];
} vxm_mesh_writer;

/* The path's ending gives the format; without a path it is PLY. */
vxm_status vxm_mesh_open(vxm_runtime *runtime, const char *path, const char *unit,
                         vxm_status (*put)(void *, const void *, int64_t), void *state, vxm_mesh_writer *out);
/* False after the last. */
bool vxm_mesh_next_pass(vxm_mesh_writer *out);
vxm_status vxm_mesh_vertex(vxm_mesh_writer *out, const float place[3]);
/* Vertices count from 0, in the order given. */
vxm_status vxm_mesh_triangle(vxm_mesh_writer *out, uint32_t label, const uint32_t vertices[3],
                             const float *const places[3]);
vxm_status vxm_mesh_end_pass(vxm_mesh_writer *out);

#endif

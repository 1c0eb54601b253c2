/* libhdf5, loaded when it is first needed. It has global state, so every use of it lies between enter and leave. */
#ifndef VXM_IO_FORMATS_HDF5_LIBRARY_H
#define VXM_IO_FORMATS_HDF5_LIBRARY_H

#include "base/info.h"
#include "base/memory.h"

#define H5Dread_chunk_vers 1 /* NOLINT(readability-identifier-naming): HDF5 2 has another */
#include <hdf5.h>

_Static_assert(H5_VERSION_GE(1, 10, 7), "voxmill needs HDF5 1.10.7 or later");

/* clang-format off */
#define VXM_HDF5_FUNCTIONS(F) \
    F(H5open) F(H5dont_atexit) F(H5allocate_memory) F(H5free_memory) F(H5Eset_auto2) F(H5Ewalk2) \
    F(H5Idec_ref) F(H5Iget_type) F(H5Iget_name) F(H5Oopen) F(H5Lvisit) F(H5Lexists) F(H5Ldelete) \
    F(H5Fopen) F(H5Fcreate) F(H5Fflush) F(H5Fclose) F(H5Fget_name) F(H5Fget_vfd_handle) \
    F(H5Aopen) F(H5Acreate2) F(H5Aread) F(H5Awrite) F(H5Aget_type) F(H5Aget_space) \
    F(H5Dcreate2) F(H5Dread) F(H5Dread_chunk) F(H5Dwrite_chunk) F(H5Dget_chunk_storage_size) F(H5Dget_offset) \
    F(H5Dget_type) F(H5Dget_space) F(H5Dget_create_plist) F(H5Dget_storage_size) \
    F(H5Screate_simple) F(H5Sselect_hyperslab) F(H5Sget_simple_extent_ndims) F(H5Sget_simple_extent_dims) \
    F(H5Sget_simple_extent_npoints) \
    F(H5Tcopy) F(H5Tequal) F(H5Tget_class) F(H5Tget_size) F(H5Tget_sign) F(H5Tget_order) F(H5Tget_ebias) \
    F(H5Tis_variable_str) F(H5Tset_order) F(H5Tset_size) F(H5Tset_fields) F(H5Tset_ebias) F(H5Tset_cset) \
    F(H5Pcreate) F(H5Pget_layout) F(H5Pget_chunk) F(H5Pget_chunk_opts) F(H5Pget_nfilters) F(H5Pget_filter2) \
    F(H5Pget_virtual_count) F(H5Pget_virtual_filename) F(H5Pget_virtual_dsetname) F(H5Pget_external_count) \
    F(H5Pset_chunk) F(H5Pset_shuffle) F(H5Pset_deflate) F(H5Pset_alloc_time) F(H5Pset_fill_time) F(H5Pset_cache) \
    F(H5Pset_file_locking) F(H5Pset_create_intermediate_group) F(H5Pset_char_encoding) F(H5Pset_obj_track_times) \
    F(H5Aiterate2) F(H5Aexists) F(H5Gget_info) F(H5Tget_super) F(H5Tget_nmembers) F(H5Tget_member_index) \
    F(H5Tget_cset) F(H5Tset_strpad) F(H5Tenum_create) F(H5Tenum_insert) F(H5Pget_external) \
    F(H5Pget_virtual_vspace) F(H5Pget_virtual_srcspace) F(H5Sget_select_type) F(H5Sget_select_npoints) \
    F(H5Sget_select_bounds) F(H5Tvlen_create) F(H5Rdereference2) \
    F(H5Zregister) F(H5Zfilter_avail)
/* clang-format on */

typedef struct vxm_hdf5 {
#define VXM_HDF5_MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    VXM_HDF5_FUNCTIONS(VXM_HDF5_MEMBER)
    hid_t types[VXM_FLOAT64 + 1]; /* little-endian, by vxm_type */
    hid_t text, reference;
    hid_t file_access, file_creation, dataset_creation, link_creation; /* classes of property lists */
} vxm_hdf5;

/* Valid once vxm_hdf5_load has succeeded. */
extern const vxm_hdf5 *const vxm_h5;
vxm_status vxm_hdf5_load(vxm_runtime *runtime, const char *path);
/* May be nested. */
void vxm_hdf5_enter(void);
void vxm_hdf5_leave(void);

/* Passes an identifier on, to be closed by the owner. Negative if it was, or if memory ran out. */
hid_t vxm_hdf5_own(vxm_owner *owner, hid_t id);
/* Opens a file read-only, for the owner to close, and so that it may be replaced meanwhile. Negative on failure. */
hid_t vxm_hdf5_open_to_read(vxm_owner *owner, const char *path, hid_t access);
/* Why this thread's last call failed. */
vxm_phrase vxm_hdf5_complaint(void);

/* Filters that voxmill decodes itself; -1 for others, and otherwise a vxm_codec. */
int vxm_hdf5_codec(H5Z_filter_t filter);
/* Lets libhdf5 decode those too, unless it has a plugin for them. False if it cannot decode this filter. */
bool vxm_hdf5_provide_filter(H5Z_filter_t filter);

#endif

/* The parts of the HDF5 format: choosing a dataset, its attributes, its voxels, and writing. But for
 * vxm_hdf5_prepare, all are called between vxm_hdf5_enter and vxm_hdf5_leave. */
#ifndef VXM_IO_FORMATS_HDF5_HDF5_H
#define VXM_IO_FORMATS_HDF5_HDF5_H

#include "base/file.h"
#include "io/chunks.h"
#include "io/formats/formats.h"
#include "io/formats/hdf5/library.h"

enum { VXM_HDF5_MOST_DEPTH = 64, VXM_HDF5_MOST_TEXT = 64 << 10 };

/* Attributes of voxmill's own. */
#define VXM_HDF5_UNIT "voxmill_unit"
#define VXM_HDF5_TIME_STEP "voxmill_time_step"
/* What the names of attachments start with; and one that says only that the input had ilastik's attributes. */
#define VXM_HDF5_OF_DATASET "attribute "
#define VXM_HDF5_OF_FILE "file attribute "
#define VXM_HDF5_FOR_ILASTIK "for ilastik"

/* An image is one dataset or, in the layouts of Imaris and BigDataViewer, one for each time point and channel. */
typedef struct vxm_hdf5_image {
    vxm_owner *owner; /* of what is needed only while opening */
    hid_t file;
    char *name;          /* of the dataset, or of the first */
    const char *pattern; /* makes the others' names from a time point and a channel; NULL if there is one */
    int times, channels;
    int64_t true_size[3]; /* where the datasets are padded; otherwise 0 */
    bool is_unsigned;     /* though stored as int16 */
} vxm_hdf5_image;

typedef struct vxm_hdf5_dataset {
    hid_t id;
    hid_t settings; /* its creation property list */
    int rank;
    int64_t shape[VXM_MAX_RANK];
    int64_t chunk[VXM_MAX_RANK]; /* of it, or of its first source; 0 if it has none */
    vxm_type type;
    vxm_kind kind;
    hid_t memory_type;
    bool plain; /* its bytes are the values, in some byte order */
    bool big_endian;
    H5D_layout_t layout;
    bool in_own_file; /* and not reached by a link to another */
} vxm_hdf5_dataset;

/* Records why libhdf5 failed, unless an error stands already. */
#define VXM_HDF5_FAILURE(array)                                                                                        \
    VXM_BAD_FILE(array, "cannot be read: %s. Close any program that writes it, or copy it again",                      \
                 vxm_hdf5_complaint().text)

vxm_status vxm_hdf5_open_file(const vxm_array *array, vxm_owner *owner, const char *path, hid_t *file);
/* False unless the type is one of real numbers. Sets what the dataset says of its type. */
bool vxm_hdf5_read_type(vxm_owner *owner, hid_t stored, vxm_hdf5_dataset *dataset);
/* False if the object is not a dataset of real numbers. Sets the id, rank, shape and types. */
bool vxm_hdf5_look(vxm_owner *owner, hid_t object, vxm_hdf5_dataset *dataset);
/* Opens a dataset and checks that all of it can be read: its filters, and the other files that it lies in. `depth`
 * counts the virtual datasets that led to it. */
vxm_status vxm_hdf5_open_dataset(vxm_array *array, vxm_owner *owner, hid_t file, const char *name, int depth,
                                 vxm_hdf5_dataset *dataset);
/* `holder` is the file that the dataset is in. The other files are noted as inputs. */
vxm_status vxm_hdf5_check_virtual(vxm_array *array, const char *holder, int depth, vxm_hdf5_dataset *dataset);
vxm_status vxm_hdf5_check_external(vxm_array *array, vxm_owner *owner, const char *holder,
                                   const vxm_hdf5_dataset *dataset);
vxm_status vxm_hdf5_serve(vxm_array *array, const vxm_hdf5_image *image, const vxm_hdf5_dataset *first,
                          vxm_stream stream);

/* An attribute as text, with commas between the strings of a list; empty if there is none. */
const char *vxm_hdf5_text(vxm_owner *owner, hid_t object, const char *name);
/* Takes the axes and the calibration from whichever conventions the file follows, and keeps the other attributes. */
vxm_status vxm_hdf5_describe(vxm_array *array, const vxm_hdf5_image *image, hid_t dataset);
vxm_status vxm_hdf5_read_nexus_axes(vxm_array *array, vxm_owner *owner, hid_t group);
vxm_status vxm_hdf5_read_scales(vxm_array *array, vxm_owner *owner, hid_t dataset);
vxm_status vxm_hdf5_read_viewer(vxm_array *array, vxm_owner *owner);
/* Once the image's channels are counted. */
vxm_status vxm_hdf5_read_imaris(vxm_array *array, vxm_hdf5_image *image);
/* Sets the bytes and the size of a named attachment. The size is 0 if the attribute cannot be kept. */
vxm_status vxm_hdf5_pack_attribute(const vxm_array *array, vxm_owner *owner, hid_t attribute, vxm_attachment *packed);
/* False if libhdf5 failed. */
bool vxm_hdf5_restore_attribute(vxm_owner *owner, hid_t object, const char *name, const vxm_attachment *packed);
/* False if libhdf5 failed. */
bool vxm_hdf5_put_attributes(vxm_owner *owner, hid_t dataset, const vxm_info *info);

vxm_status vxm_hdf5_prepare(vxm_writer *writer);

#endif

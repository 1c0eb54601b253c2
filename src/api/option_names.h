/* The options that the public functions share, as pieces for their lists of names. */
#ifndef VXM_API_OPTION_NAMES_H
#define VXM_API_OPTION_NAMES_H

#define VXM_LAYOUT_OPTIONS "raw", "stored-type", "axes", "kind"
#define VXM_GRID_OPTIONS "voxel-size", "region"
#define VXM_READ_OPTIONS VXM_LAYOUT_OPTIONS, VXM_GRID_OPTIONS, "channel", "time"
#define VXM_PACKING_OPTIONS "type", "compression", "chunk", "pyramid"
#define VXM_RUN_OPTIONS "force", "dry-run", "resume", "part"

#endif

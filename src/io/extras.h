/* What a volume has and most formats have no word for, as named texts that other programs pass over. */
#ifndef VXM_IO_EXTRAS_H
#define VXM_IO_EXTRAS_H

#include "base/info.h"

typedef enum vxm_extra { VXM_EXTRA_KIND, VXM_EXTRA_SFORM, VXM_EXTRA_QFORM, VXM_EXTRAS } vxm_extra;
extern const char *const vxm_extra_names[VXM_EXTRAS + 1];

/* Empty if there is nothing to say. Holds only letters, digits and ",.+-", so it needs no escaping. */
vxm_phrase vxm_extra_text(const vxm_info *info, vxm_extra extra);
/* Ignores text that makes no sense. */
void vxm_extra_parse(vxm_info *info, vxm_extra extra, const char *text);

/* For formats that state only an origin: places the volume there, unless it is zero. */
void vxm_place_at(vxm_info *info, const double origin[3]);
/* False if the volume is placed with its axes turned or flipped. */
bool vxm_origin_of(const vxm_info *info, double origin[3]);

/* Seconds in a unit of time, as files spell it; 0 if it is unknown. */
double vxm_seconds_in(const char *unit);

#endif

/* ISA-L's checksums, and the tidying that its routines leave to their callers. */
#ifndef VXM_BASE_CHECKSUM_H
#define VXM_BASE_CHECKSUM_H

#include <stdint.h>

/* As in gzip, and as in xz. `sum` is that of the bytes before, or 0. */
uint32_t vxm_crc32(uint32_t sum, const void *data, int64_t bytes);
uint64_t vxm_crc64(uint64_t sum, const void *data, int64_t bytes);
/* Castagnoli's, of less than 2 GiB. */
uint32_t vxm_crc32c(const void *data, int64_t bytes);

/* Call it after any other routine of ISA-L. They leave the upper halves of the vector registers in use, after which
 * recent Intel processors run a thread's scalar arithmetic up to 20 times slower, the host program's included. */
void vxm_clear_vectors(void);

#endif

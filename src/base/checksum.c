/* Checksums, through ISA-L. */
#include "base/checksum.h"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>

void vxm_clear_vectors(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vzeroupper");
#endif
}

uint32_t vxm_crc32(uint32_t sum, const void *data, int64_t bytes)
{
    sum = crc32_gzip_refl(sum, data, (uint64_t)bytes);
    vxm_clear_vectors();
    return sum;
}

uint64_t vxm_crc64(uint64_t sum, const void *data, int64_t bytes)
{
    sum = crc64_ecma_refl(sum, data, (uint64_t)bytes);
    vxm_clear_vectors();
    return sum;
}

uint32_t vxm_crc32c(const void *data, int64_t bytes)
{
    const uint32_t sum = ~crc32_iscsi((unsigned char *)data, (int)bytes, UINT32_MAX);
    vxm_clear_vectors();
    return sum;
}

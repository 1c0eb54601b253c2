/* Medians by minima and maxima alone. With constant sizes the loops unroll, the keys stay in registers, and whatever
 * does not lead to the median is dropped by the compiler.
 *
 * The including file defines the type `lanes`, of one key or several, with lesser and greater; and the type `sections`,
 * with load_section(keys, sections, y, width, depth) and store_median(sections, y, median). */

#ifdef __OPENCL_VERSION__
#define UNROLL_NETWORK UNROLL
#else
#define UNROLL_NETWORK _Pragma("GCC unroll 128")
#endif

#define LARGEST_SECTION 25

INLINE void order_pair(lanes *keys, int low, int high)
{
    const lanes least = lesser(keys[low], keys[high]);
    keys[high] = greater(keys[low], keys[high]);
    keys[low] = least;
}

/* One stage of Batcher's odd-even merge of runs of `run` keys, a power of two. The keys stand `skipped` places into
 * the first run; those missing before and after count as the least and the greatest, and so never move. */
INLINE void merge_stage(lanes *keys, int count, int skipped, int run, int distance)
{
    UNROLL_NETWORK
    for (int i = 0; i < count; i++) {
        const int place = (i + skipped) & (2 * run - 1);
        const bool paired = distance == run ? place < run : (place & distance) && place + distance < 2 * run;
        if (distance <= run && paired && i + distance < count)
            order_pair(keys, i, i + distance);
    }
}

/* Two sorted halves, of up to 64 keys each. */
INLINE void merge_halves(lanes *keys, int each)
{
    const int run = each > 32 ? 64 : each > 16 ? 32 : each > 8 ? 16 : each > 4 ? 8 : 4;
    UNROLL_NETWORK
    for (int stage = 0; stage < 7; stage++)
        merge_stage(keys, 2 * each, run - each, run, 64 >> stage);
}

/* Up to 32 keys. */
INLINE void sort_keys(lanes *keys, int count)
{
    UNROLL_NETWORK
    for (int stage = 0; stage < 15; stage++) {
        const int level = (stage >= 1) + (stage >= 3) + (stage >= 6) + (stage >= 10);
        if (1 << level < count)
            merge_stage(keys, count, 0, 1 << level, 1 << (level * (level + 3) / 2 - stage));
    }
}

INLINE void copy_keys(lanes *to, const lanes *from, int count)
{
    UNROLL_NETWORK
    for (int i = 0; i < count; i++)
        to[i] = from[i];
}

/* The key of a given rank in two sorted lists, where count <= rank < the length of `many`. */
INLINE lanes rank_in_both(const lanes *many, const lanes *few, int count, int rank)
{
    lanes found = many[rank];
    UNROLL_NETWORK
    for (int i = 0; i < count; i++)
        found = lesser(found, greater(few[i], many[rank - 1 - i]));
    return found;
}

/* Of an odd number of keys, up to 33. */
INLINE lanes median_by_sorting(lanes *keys, int count)
{
    sort_keys(keys, count - 1);
    return rank_in_both(keys, keys + count - 1, 1, count / 2);
}

/* `length` medians along y of boxes `width` wide and high (3 or 5), and `depth` deep. Each section across y is sorted
 * once, and two neighbouring boxes share the merge of all their sections but one. */
INLINE void medians_by_merging(const sections *from, int length, int width, int depth)
{
    const int count = width * depth;
    lanes sorted[6][LARGEST_SECTION] = {0};
    lanes older[2 * LARGEST_SECTION] = {0};
    for (int y = 1 - width; y < length; y += 2) {
        UNROLL_NETWORK
        for (int i = width - 1; i <= width; i++) {
            load_section(sorted[i], from, y + i - width / 2, width, depth);
            sort_keys(sorted[i], count);
        }
        lanes shared[4 * LARGEST_SECTION];
        copy_keys(shared, sorted[width - 2], count);
        copy_keys(shared + count, sorted[width - 1], count);
        merge_halves(shared, count);
        if (width == 5) {
            copy_keys(shared + 2 * count, older, 2 * count);
            copy_keys(older, shared, 2 * count);
        }
        if (y >= 0) {
            if (width == 5)
                merge_halves(shared, 2 * count);
            store_median(from, y, rank_in_both(shared, sorted[0], count, width * count / 2));
            if (y + 1 < length)
                store_median(from, y + 1, rank_in_both(shared, sorted[width], count, width * count / 2));
        }
        UNROLL_NETWORK
        for (int i = 0; i < width - 1; i++)
            copy_keys(sorted[i], sorted[i + 2], count);
    }
}

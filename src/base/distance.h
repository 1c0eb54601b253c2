/* The Euclidean distance between points. */
#ifndef VXM_BASE_DISTANCE_H
#define VXM_BASE_DISTANCE_H

static inline double vxm_squared_distance(int dimensions, const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < dimensions; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

#endif

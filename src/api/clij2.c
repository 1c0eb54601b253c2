/* One table serves the suggestions and docs/clij2.md. */
#include "api/clij2.h"

#include <ctype.h>
#include <string.h>

/* CLIJ2's binary commands give 0 or 1. */
#define BINARY "calc expr='a != 0' | "
#define MESH "draw shape=line table=(input | neighbours"
#define OVER_NEIGHBOURS(edges, more) "paint table=(input | measure | over-neighbours (input | neighbours" edges ")" more
#define UNIT_NOTE "Without a voxel size, the column is distance, and in voxels as in CLIJ2."
#define ORDER_NOTE "clEsperanto numbers the objects in another order."
#define GREY_NOTE "clEsperanto's is for grey values: leave out the first step."

const vxm_counterpart vxm_counterparts[] = {
    {"gaussianBlur blur", "gaussian sigma=2,2,1", NULL},
    {"differenceOfGaussian", "dog sigma1=1 sigma2=2", NULL},
    {"laplacianOfGaussian", "laplacian-of-gaussian sigma=2 | calc expr=-a",
     "CLIJx sums other weights over a box of 3, so values differ."},
    {"meanBox meanFilter", "mean radius=2", NULL},
    {"meanSphere", "mean radius=2 shape=sphere", NULL},
    {"varianceBox varianceFilter", "variance radius=2", NULL},
    {"varianceSphere", "variance radius=2 shape=sphere", NULL},
    {"standardDeviationBox standardDeviation", "variance radius=2 | calc expr='sqrt(a)'", NULL},
    {"standardDeviationSphere", "variance radius=2 shape=sphere | calc expr='sqrt(a)'", NULL},
    {"laplaceDiamond laplaceSphere", "laplace | calc expr=-a", NULL},
    {"sobel", "sobel", "In 3D, CLIJ2 reads past its weights, so its values may differ."},
    {"convolve", "correlate kernel.tif", "Along an even side, CLIJ2 applies the kernel's last weight twice."},
    {"convolveFFT", "convolve kernel.tif border=zero", NULL},
    {"deconvolveRichardsonLucyFFT deconvolveFFT", "deconvolve psf=kernel.tif method=rl iterations=100",
     "Results differ near the edges, and the PSF is centred on its peak."},
    {"subtractGaussianBackground", "subtract-background sigma=10", NULL},
    {"divideByGaussianBackground", "divide-background sigma=10", NULL},
    {"hessianEigenvalues hessianGaussianEigenvalues", "hessian sigma=1",
     "It gives one eigenvalue at a time, from Gaussian derivatives, so values differ."},
    {"detectMaximaBox detectMaxima", "mean radius=2 | local-maxima",
     "The radius is the mean's. On plateaus, CLIJ2 marks other voxels."},
    {"findMaxima", "local-maxima prominence=10", "It gives a mask with one voxel for each peak."},
    {"detectMinimaBox detectMinima", "mean radius=2,2,0 | calc expr=-a | local-maxima",
     "The radius is the mean's. On plateaus, CLIJ2 marks other voxels."},

    {"medianBox", "median radius=1", NULL},
    {"medianSphere", "median radius=1 shape=sphere", NULL},
    {"medianSliceBySliceBox", "median radius=1,1,0", NULL},
    {"entropyBox", "entropy radius=2", "This is Shannon's, in bits."},
    {"modeBox", "mode radius=1", NULL},
    {"modeSphere", "mode radius=1 shape=sphere", NULL},
    {"minimumBox minimumFilter erosion", "minimum radius=1", NULL},
    {"erodeBox binaryErode", BINARY "minimum radius=1", NULL},
    {"minimumSphere", "minimum radius=1 shape=sphere", NULL},
    {"erodeSphere", BINARY "minimum radius=1 shape=sphere", NULL},
    {"erodeBoxSliceBySlice", BINARY "minimum radius=1,1,0", NULL},
    {"maximumBox maximumFilter dilation", "maximum radius=1", NULL},
    {"dilateBox binaryDilate", BINARY "maximum radius=1", NULL},
    {"maximumSphere", "maximum radius=1 shape=sphere", NULL},
    {"dilateSphere", BINARY "maximum radius=1 shape=sphere", NULL},
    {"dilateBoxSliceBySlice", BINARY "maximum radius=1,1,0", NULL},
    {"greyscaleOpeningBox grayscaleOpening opening", "open radius=2", NULL},
    {"openingBox", BINARY "open radius=2", GREY_NOTE},
    {"binaryOpening", BINARY "open radius=2", NULL},
    {"openingSphere greyscaleOpeningSphere", "open radius=2 shape=sphere", NULL},
    {"greyscaleClosingBox grayscaleClosing closing", "close radius=2", NULL},
    {"closingBox", BINARY "close radius=2", GREY_NOTE},
    {"binaryClosing", BINARY "close radius=2", NULL},
    {"closingSphere greyscaleClosingSphere", "close radius=2 shape=sphere", NULL},
    {"topHatBox", "top-hat radius=10", NULL},
    {"topHatSphere", "top-hat radius=10 shape=sphere", NULL},
    {"bottomHatBox", "bottom-hat radius=10", NULL},
    {"bottomHatSphere", "bottom-hat radius=10 shape=sphere", NULL},

    {"thresholdOtsu automaticThreshold", "threshold method=imagej-otsu", "For clEsperanto's, leave out the method."},
    {"thresholdDefault", "threshold method=imagej-default", NULL},
    {"thresholdHuang", "threshold method=huang", NULL},
    {"thresholdIntermodes", "threshold method=intermodes", NULL},
    {"thresholdIsoData", "threshold method=imagej-isodata", NULL},
    {"thresholdIJ_IsoData", "threshold method=ij-isodata", NULL},
    {"thresholdLi", "threshold method=imagej-li", NULL},
    {"thresholdMaxEntropy", "threshold method=max-entropy", NULL},
    {"thresholdMean", "threshold method=imagej-mean", NULL},
    {"thresholdMinError", "threshold method=min-error", NULL},
    {"thresholdMinimum", "threshold method=minimum", NULL},
    {"thresholdMoments", "threshold method=moments", NULL},
    {"thresholdPercentile", "threshold method=percentile", NULL},
    {"thresholdRenyiEntropy", "threshold method=renyi-entropy", NULL},
    {"thresholdShanbhag", "threshold method=shanbhag", NULL},
    {"thresholdTriangle", "threshold method=imagej-triangle", NULL},
    {"thresholdYen", "threshold method=imagej-yen", NULL},
    {"localThresholdSauvola localThresholdNiblack localThresholdPhansalkar localThresholdPhansalkarFast "
     "localThresholdBernsen localThresholdContrast localThresholdMean localThresholdMedian localThresholdMidGrey",
     "local-threshold radius=15 shape=disc method=sauvola", "Give the command's method."},
    {"imageJWatershed watershed", "split", "It gives labels, without lines between them."},
    {"skeletonize", "skeletonize", "A line may lie a voxel aside."},
    {"greaterConstant", "threshold value=100", NULL},
    {"binaryFillHoles", "fill-holes", NULL},
    {"distanceMap", "distance units=voxels",
     "These distances are Euclidean; CLIJ2 counts erosions, by diamond and box in turn."},

    {"connectedComponentsLabelingBox connectedComponentsLabeling connectedComponentLabeling", "label connectivity=26",
     ORDER_NOTE},
    {"connectedComponentsLabelingDiamond", "label connectivity=6", ORDER_NOTE},
    {"voronoiOtsuLabeling", "voronoi-otsu spot-sigma=2 outline-sigma=2",
     "It follows clEsperanto, but for the numbers. CLIJ2's threshold can differ by a bin."},
    {"gaussOtsuLabeling", "gaussian sigma=2 | threshold | label", "The objects are numbered in another order."},
    {"seededWatershed", "calc expr=-a | watershed seeds.tif mask=mask.tif",
     "The mask replaces the threshold. CLIJx grows labels in steps, so borders differ."},
    {"dilateLabels extendLabelsWithMaximumRadius", "calc expr='where(a, a, b)' b=(input | maximum radius=1)",
     "This is a radius of 1. expand-labels takes any radius, but is Euclidean, so its result differs."},
    {"erodeLabels", "erode-labels radius=1 shape=sphere | relabel order=position",
     "This is a radius of 1; see clij2.md in the manual for others. For clEsperanto, leave out order."},
    {"reduceLabelsToLabelEdges", "label-edges", NULL},
    {"detectLabelEdges", "maximum radius=1 shape=sphere | calc expr='a != b' b=(input | minimum radius=1 shape=sphere)",
     NULL},
    {"excludeLabelsOnEdges removeBorderLabels", "filter-labels drop-border | relabel", NULL},
    {"excludeLabelsOutsideSizeRange filterLabelBySize", "filter-labels min-size=100 max-size=5000 | relabel", NULL},
    {"excludeSmallLabels removeSmallLabels", "filter-labels min-size=100 | relabel", NULL},
    {"excludeLargeLabels removeLargeLabels", "filter-labels max-size=5000 | relabel", NULL},
    {"closeIndexGapsInLabelMap", "relabel order=position", NULL},
    {"relabelSequential", "relabel", NULL},

    {"statisticsOfLabelledPixels", "measure image=raw.tif",
     "Columns have other names, and physical units if known. Absent labels have no row."},
    {"centroidsOfLabels", "measure", "Centroids are in physical units if the voxel size is known."},
    {"generateTouchMatrix generateTouchCountMatrix", "touching",
     "It gives a row for each pair, not a matrix, and leaves out the background."},
    {"generateProximalNeighborsMatrix", "neighbours within=25", "It gives a row for each edge, not a matrix."},
    {"generateNNearestNeighborsMatrix nClosestPoints", "neighbours nearest=6",
     "It gives a row for each edge, not a matrix."},
    {"touchingNeighborCountMap", OVER_NEIGHBOURS("", ") column=neighbour_count"), NULL},
    {"proximalNeighborCountMap", OVER_NEIGHBOURS(" within=25", ") column=neighbour_count"), NULL},
    {"averageNeighborDistanceMap averageDistanceOfTouchingNeighbors",
     OVER_NEIGHBOURS("", " reduce='d=mean(distance_um)') column=d"), UNIT_NOTE " A label without neighbours gets NaN."},
    {"meanOfTouchingNeighbors meanOfTouchingNeighborsMap",
     OVER_NEIGHBOURS("", " with-self reduce='m=mean(voxels)') column=m"),
     "And so for the other statistics and neighbours."},
    {"drawMeshBetweenTouchingLabels touchMatrixToMesh", MESH ")", "Lines include both ends, which are rounded."},
    {"drawDistanceMeshBetweenTouchingLabels", MESH ") column=distance_um", UNIT_NOTE},
    {"reduceLabelsToCentroids", "draw table=(input | measure) column=label",
     "Centroids are rounded; CLIJ2 truncates them."},
    {"drawSphere drawLine drawBox", "draw table=table.csv shape=ball radius=5 over",
     "Each row of the table is a shape."},
    {"mergeTouchingLabels", "merge-labels | relabel", NULL},
    {"getJaccardIndex getSorensenDiceCoefficient", "overlap other.tif",
     "CLIJ2 takes all labels as one object, so give it masks."},
    {"generateParametricImage replaceIntensities", "paint table=table.csv column=mean",
     "The background stays 0, and a label without a row becomes NaN."},
    {"pixelCountMap labelPixelCountMap", "paint table=(input | measure) column=voxels", NULL},
    {"meanIntensityMap labelMeanIntensityMap", "paint table=(input | measure image=raw.tif) column=mean", NULL},

    {"addImages", "calc expr='a + b' b=other.tif", NULL},
    {"addImagesWeighted", "calc expr='2 * a + 3 * b' b=other.tif", NULL},
    {"subtractImages subtract", "calc expr='a - b' b=other.tif", NULL},
    {"multiplyImages", "calc expr='a * b' b=other.tif", NULL},
    {"divideImages", "calc expr='a / b' b=other.tif", NULL},
    {"absoluteDifference", "calc expr='abs(a - b)' b=other.tif", NULL},
    {"maximumImages", "calc expr='max(a, b)' b=other.tif", NULL},
    {"minimumImages", "calc expr='min(a, b)' b=other.tif", NULL},
    {"addImageAndScalar", "calc expr='a + 10'", NULL},
    {"multiplyImageAndScalar", "calc expr='a * 10'", NULL},
    {"sinus", "calc expr='sin(a)'", NULL},
    {"cosinus", "calc expr='cos(a)'", NULL},
    {"setRampX", "calc expr=x", NULL},
    {"setRandom", "calc expr='random()' seed=1", "The numbers are others."},
    {"multiplyStackWithPlane", "calc expr='a * b' b=(other.tif | crop region=:,:,0)", NULL},
    {"absolute", "calc expr='abs(a)'", NULL},
    {"logarithm", "calc expr='log(a)'", NULL},
    {"exponential", "calc expr='exp(a)'", NULL},
    {"power", "calc expr='a ** 2'", NULL},
    {"invert", "calc expr=-a", NULL},
    {"greaterOrEqualConstant threshold", "calc expr='a >= 100'", NULL},
    {"smallerConstant", "calc expr='a < 100'", NULL},
    {"equalConstant labelToMask", "calc expr='a == 5'", NULL},
    {"binaryAnd binaryIntersection", "calc expr='a and b' b=other.tif", NULL},
    {"binaryOr binaryUnion", "calc expr='a or b' b=other.tif", NULL},
    {"binaryNot", "calc expr='not a'", NULL},
    {"binarySubtract", "calc expr='where(b, 0, a)' b=other.tif", NULL},
    {"mask", "calc expr='where(b, a, 0)' b=mask.tif", NULL},

    {"crop", "crop region=0:100,0:100,0:10", "A range is start:start + width."},
    {"subStack copySlice", "crop region=:,:,5:6", "A range leaves out its end; subStack includes it."},
    {"paste", "paste other.tif at=2,3,0", NULL},
    {"applyVectorField", "warp dx=other.tif dy=other.tif interpolation=linear", NULL},
    {"resliceRadial", "reslice to=radial",
     "The angle starts along x; CLIJ2's starts along y, and turns the other way."},
    {"flip", "flip axis=x", NULL},
    {"scale", "resample scale=0.5 antialias=no border=zero",
     "The size changes; CLIJ2 keeps it, and pads or crops the picture."},
    {"downsample", "resample scale=0.5 interpolation=nearest",
     "It takes the voxel at the middle of each block; CLIJ2 takes the first."},
    {"makeIsotropic", "resample isotropic antialias=no border=zero",
     "The voxels get their shortest side. Sizes are rounded; CLIJ2 rounds them down."},
    {"affineTransform rigidTransform", "affine transform=matrix.txt antialias=no",
     "The matrix is not CLIJ2's: it is in world coordinates, with centres at whole numbers. See clij2.md in the "
     "manual."},
    {"translate", "affine transform=matrix.txt",
     "The last column holds a macro's shifts, times the voxel size. For those of Java or clEsperanto, add invert."},
    {"rotate", "rotate angle=-30",
     "This is their 30 degrees, on cubic voxels. Along an odd side, CLIJ2's centre is half a voxel lower."},
    {"deskewY", "deskew angle=30 direction=y rotate",
     "The size and the place can differ by two voxels, and the interpolation differs."},
    {"deskewX", "deskew angle=30 direction=x rotate",
     "The size and the place can differ by two voxels, and the interpolation differs."},
    {"concatenateStacks concatenateAlongZ", "stack other.tif axis=z", NULL},
    {"combineHorizontally concatenateAlongX", "stack other.tif axis=x", NULL},
    {"combineVertically concatenateAlongY", "stack other.tif axis=y", NULL},
    {"transposeXY", "transpose order=y,x,z", NULL},
    {"transposeXZ", "transpose order=z,y,x", NULL},
    {"transposeYZ", "transpose order=x,z,y", NULL},
    {"maximumZProjection", "project axis=z method=max", NULL},
    {"maximumYProjection", "project axis=y method=max | transpose order=x,z,y", NULL},
    {"maximumXProjection", "project axis=x method=max | transpose order=z,y,x", NULL},
    {"minimumZProjection", "project axis=z method=min", NULL},
    {"meanZProjection", "project axis=z method=mean", NULL},
    {"sumZProjection", "project axis=z method=sum", NULL},
    {"standardDeviationZProjection",
     "project axis=z method=std | calc expr='a * sqrt(b / (b - 1))' b=(input | calc expr='a == a' | project axis=z "
     "method=sum)",
     NULL},
    {"medianZProjection", "project axis=z method=median between=higher", NULL},
    {"zPositionProjection", "warp z=(other.tif | crop region=:,:,0) interpolation=nearest", NULL},
    {"extendedDepthOfFocusVarianceProjection", "extended-focus radius=2 sigma=10", NULL},
    {"argMaximumZProjection zPositionOfMaximumZProjection", "project axis=z method=argmax", NULL},
    {0},
};

/* In lower case, without underscores, dashes, 2D or 3D, up to a blank or bracket. */
static vxm_phrase plain_form(const char *name)
{
    vxm_phrase plain = {{0}};
    for (size_t length = 0; !strchr(" (", *name) && length + 1 < sizeof plain.text; name++) {
        if ((*name == '2' || *name == '3') && tolower((unsigned char)name[1]) == 'd')
            name++;
        else if (*name != '_' && *name != '-')
            plain.text[length++] = (char)tolower((unsigned char)*name);
    }
    return plain;
}

const vxm_counterpart *vxm_find_counterpart(const char *typed)
{
    static const char *const prefixes[] = {"ext.", "clij2", "clijx", "clij", "pyclesperanto.", "cle.", "."};
    const vxm_phrase plain = plain_form(typed);
    const char *wanted = plain.text;
    for (int i = 0; i < VXM_COUNT(prefixes); i++)
        wanted += strncmp(wanted, prefixes[i], strlen(prefixes[i])) == 0 ? strlen(prefixes[i]) : 0;
    for (const vxm_counterpart *entry = vxm_counterparts; entry->theirs; entry++) {
        for (const char *name = entry->theirs; name; name = strchr(name, ' ')) {
            name += *name == ' ';
            if (strcmp(wanted, plain_form(name).text) == 0)
                return entry;
        }
    }
    return NULL;
}

vxm_phrase vxm_counterpart_hint(const vxm_counterpart *counterpart)
{
    const char *note = counterpart->note, *step = counterpart->chain;
    step += strncmp(step, BINARY, strlen(BINARY)) == 0 ? strlen(BINARY) : 0;
    return vxm_phrase_of(" Did you mean %.*s? %s%sIn a chain, that command of CLIJ2 or clEsperanto is: %s",
                         (int)strcspn(step, " "), step, note ? note : "", note ? " " : "", counterpart->chain);
}

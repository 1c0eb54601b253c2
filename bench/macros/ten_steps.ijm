// Finds the outlines of nuclei, from an image in ImageJ to an image in ImageJ, and prints the seconds of a run.
// The argument is the folder.
run("CLIJ2 Macro Extensions", "cl_device=");
setBatchMode(true);
open(getArgument() + "/in.tif");
stack = getTitle();
runs = 4;
if (nSlices == 1) runs = 200;
start = getTime();
for (i = 0; i <= runs; i++) {
    if (i > 0) close();
    if (i == 1) start = getTime();
    Ext.CLIJ2_push(stack);
    Ext.CLIJ2_median3DBox(stack, calm, 1, 1, 0);
    Ext.CLIJ2_topHatBox(calm, flat, 12, 12, 0);
    Ext.CLIJ2_gaussianBlur3D(flat, blurred, 2, 2, 2);
    Ext.CLIJ2_power(blurred, raised, 0.8);
    Ext.CLIJ2_thresholdOtsu(raised, mask);
    Ext.CLIJ2_openingBox(mask, opened, 1);
    Ext.CLIJ2_connectedComponentsLabelingBox(opened, labels);
    Ext.CLIJ2_excludeLabelsOutsideSizeRange(labels, large, 30, 1e9);
    Ext.CLIJ2_dilateLabels(large, grown, 2);
    Ext.CLIJ2_reduceLabelsToLabelEdges(grown, edges);
    Ext.CLIJ2_pull(edges);
    Ext.CLIJ2_clear();
}
seconds = (getTime() - start) / 1000 / runs;
saveAs("Tiff", getArgument() + "/macro.tif");
print(d2s(seconds, 6));

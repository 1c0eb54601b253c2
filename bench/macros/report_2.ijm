// Gold's deconvolution, by a PSF that is wider than the stack. The argument is the folder.
run("CLIJ2 Macro Extensions", "cl_device=");
measured = pushed("in.tif");
spread = pushed("psf.tif");
Ext.CLIJ2_getSumOfAllPixels(spread, total);
Ext.CLIJ2_multiplyImageAndScalar(spread, psf, 1 / total);
Ext.CLIJ2_convertFloat(measured, observed);
Ext.CLIJ2_copy(observed, estimate);
for (iteration = 0; iteration < 10; iteration++) {
    Ext.CLIJ2_convolve(estimate, psf, blurred);
    Ext.CLIJ2_divideImages(observed, blurred, ratio);
    Ext.CLIJ2_multiplyImages(estimate, ratio, corrected);
    Ext.CLIJ2_gaussianBlur3D(corrected, estimate, 0.5, 0.5, 0.5);
}
Ext.CLIJ2_pull(estimate);
saveAs("Tiff", getArgument() + "/macro.tif");

function pushed(file) {
    open(getArgument() + "/" + file);
    Ext.CLIJ2_push(file);
    close();
    return file;
}

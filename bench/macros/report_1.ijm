// Blurs each plane of a stack that is larger than the card's largest buffer. The argument is the folder.
run("CLIJ2 Macro Extensions", "cl_device=");
open(getArgument() + "/in.tif");
stack = getTitle();
Ext.CLIJ2_push(stack);
close();
Ext.CLIJ2_gaussianBlur3D(stack, blurred, 30, 30, 0);
Ext.CLIJ2_pull(blurred);
saveAs("Tiff", getArgument() + "/macro.tif");

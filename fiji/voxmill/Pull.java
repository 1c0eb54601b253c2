package voxmill;

import com.sun.jna.Pointer;
import ij.IJ;
import ij.ImagePlus;
import ij.ImageStack;
import ij.process.ByteProcessor;
import ij.process.FloatProcessor;
import ij.process.ImageProcessor;
import ij.process.ShortProcessor;

/** From volumes to ImageJ's images. */
final class Pull {
    private static final double SATURATED_PERCENT = 0.35;

    private Pull() {
    }

    /** One that would take over half of the heap's free memory is a virtual stack. */
    static ImagePlus image(Volume volume, String title) {
        long[] size = volume.size();
        if (size[0] * size[1] > Integer.MAX_VALUE || size[2] * size[3] * size[4] > Integer.MAX_VALUE) {
            throw new Failure("the image has more pixels in a plane, or more planes, than ImageJ can hold");
        }
        volume.keep();
        Runtime java = Runtime.getRuntime();
        ImageStack stack;
        if (volume.bytes() > (java.maxMemory() - java.totalMemory() + java.freeMemory()) / 2) {
            stack = new LazyStack(volume);
        } else {
            stack = new ImageStack((int) size[0], (int) size[1]);
            for (int index = 0; index < size[2] * size[3] * size[4]; index++) {
                stack.addSlice(null, plane(volume, index));
            }
        }
        ImagePlus image = new ImagePlus(title, stack);
        image.setDimensions((int) size[3], (int) size[2], (int) size[4]);
        image.setOpenAsHyperStack(image.getNDimensions() > 3);
        return image;
    }

    static void show(ImagePlus image) {
        image.show();
        image.setZ(Math.max(image.getNSlices() / 2, 1));
        IJ.run(image, "Enhance Contrast", "saturated=" + SATURATED_PERCENT);
        image.changes = false;
    }

    /** `index` counts from 0 in ImageJ's order, in which the channel is fastest. */
    static ImageProcessor plane(Volume volume, int index) {
        long[] size = volume.size();
        long[] first = {0, 0, index / size[3] % size[2], index % size[3], index / size[3] / size[2]};
        int width = (int) size[0];
        int height = (int) size[1];
        int type = volume.shownType();
        long bytes = (long) width * height * Volume.bytesOf(type);
        Source buffer = new Source(bytes);
        buffer.retain();
        try {
            Pointer data = buffer.memory;
            Engine.check(Engine.api().vxm_read_box(volume.handle, first, new long[] {width, height, 1, 1, 1}, data,
                    type, bytes));
            if (type == Api.UINT8) {
                return new ByteProcessor(width, height, data.getByteArray(0, width * height));
            }
            if (type == Api.UINT16) {
                return new ShortProcessor(width, height, data.getShortArray(0, width * height), null);
            }
            return new FloatProcessor(width, height, data.getFloatArray(0, width * height));
        } finally {
            buffer.release();
        }
    }
}

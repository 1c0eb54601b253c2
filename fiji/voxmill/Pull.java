package voxmill;

import com.sun.jna.Pointer;
import ij.ImagePlus;
import ij.ImageStack;
import ij.plugin.ContrastEnhancer;
import ij.process.ByteProcessor;
import ij.process.FloatProcessor;
import ij.process.ImageProcessor;
import ij.process.ShortProcessor;
import java.util.stream.IntStream;

/** From volumes to ImageJ's images. */
final class Pull {
    private static final double SATURATED_PERCENT = 0.35;
    private static final long SLAB_BYTES = 1 << 26;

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
            for (ImageProcessor plane : planes(volume, 0, (int) (size[2] * size[3] * size[4]))) {
                stack.addSlice(null, plane);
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
        new ContrastEnhancer().stretchHistogram(image, SATURATED_PERCENT);
        image.updateAndDraw();
        image.changes = false;
    }

    /** `index` counts from 0 in ImageJ's order, in which the channel is fastest. */
    static ImageProcessor plane(Volume volume, int index) {
        return planes(volume, index, 1)[0];
    }

    /** Planes that follow each other along z are read together, and all cores copy them into the heap. */
    private static ImageProcessor[] planes(Volume volume, int start, int count) {
        long[] size = volume.size();
        int type = volume.shownType();
        long bytes = size[0] * size[1] * Volume.bytesOf(type);
        long most = size[3] > 1 ? 1 : Math.max(1, Math.min(SLAB_BYTES / bytes, count));
        ImageProcessor[] planes = new ImageProcessor[count];
        Source buffer = new Source(bytes * most);
        buffer.retain();
        try {
            for (int done = 0; done < count;) {
                int offset = done;
                int index = start + done;
                long[] first = {0, 0, index / size[3] % size[2], index % size[3], index / size[3] / size[2]};
                int depth = (int) Math.min(most, Math.min(count - done, size[2] - first[2]));
                Engine.check(Engine.api().vxm_read_box(volume.handle, first, new long[] {size[0], size[1], depth, 1, 1},
                        buffer.memory, type, bytes * depth));
                IntStream.range(0, depth).parallel().forEach(z -> {
                    planes[offset + z] = copy(buffer.memory.share(z * bytes), type, (int) size[0], (int) size[1]);
                });
                done += depth;
            }
            return planes;
        } finally {
            buffer.release();
        }
    }

    private static ImageProcessor copy(Pointer data, int type, int width, int height) {
        if (type == Api.UINT8) {
            return new ByteProcessor(width, height, data.getByteArray(0, width * height));
        }
        if (type == Api.UINT16) {
            return new ShortProcessor(width, height, data.getShortArray(0, width * height), null);
        }
        return new FloatProcessor(width, height, data.getFloatArray(0, width * height));
    }
}

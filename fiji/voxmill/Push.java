package voxmill;

import com.sun.jna.Pointer;
import ij.IJ;
import ij.ImagePlus;
import ij.ImageStack;
import ij.VirtualStack;
import ij.process.ImageProcessor;
import java.util.Collections;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** From ImageJ's images to volumes. One in memory is copied, and a virtual stack is read as its planes are needed. */
final class Push {
    private Push() {
    }

    /** The third axis is z if there are several slices, else the channels, else the frames. */
    static Volume asClij(ImagePlus image) {
        int channel = image.getChannel();
        int frame = image.getFrame();
        if (image.getNSlices() > 1) {
            return zStack(image);
        }
        if (image.getNChannels() > 1) {
            return planes(image, image.getNChannels(), index -> image.getStackIndex(index + 1, 1, frame));
        }
        return planes(image, image.getNFrames(), index -> image.getStackIndex(channel, 1, index + 1));
    }

    static Volume zStack(ImagePlus image) {
        int channel = image.getChannel();
        int frame = image.getFrame();
        return planes(image, image.getNSlices(), index -> image.getStackIndex(channel, index + 1, frame));
    }

    static Volume slice(ImagePlus image) {
        int current = image.getCurrentSlice();
        return planes(image, 1, index -> current);
    }

    /** All of it, with its calibration. */
    static Volume whole(ImagePlus image) {
        int depth = image.getNSlices();
        int channels = image.getNChannels();
        long[] size = {image.getWidth(), image.getHeight(), depth, channels, image.getNFrames()};
        int[] numbers = IntStream.range(0, image.getStackSize())
                .map(i -> image.getStackIndex(i / depth % channels + 1, i % depth + 1, i / depth / channels + 1))
                .toArray();
        boolean converts = image.getCalibration().calibrated() && image.getBitDepth() < 24;
        return of(converts ? calibrated(image) : image.getStack(), converts ? 32 : image.getBitDepth(), size, numbers,
                Calibrations.optionsOf(image));
    }

    /** The values that ImageJ shows, such as Hounsfield units, and not the stored ones. */
    private static ImageStack calibrated(ImagePlus image) {
        ImageStack stored = image.getStack();
        float[] table = image.getCalibration().getCTable();
        VirtualStack values = new VirtualStack(image.getWidth(), image.getHeight(), null, null) {
            @Override
            public ImageProcessor getProcessor(int number) {
                ImageProcessor plane = stored.getProcessor(number).duplicate();
                plane.setCalibrationTable(table);
                return plane.convertToFloat();
            }
        };
        values.setBitDepth(32);
        return values;
    }

    static Volume numbers(float[] values, long width, long height, long depth) {
        if (width < 1 || height < 1 || depth < 1 || values.length < width * height * depth) {
            throw new Failure(values.length + " numbers do not fill " + width + "x" + height + "x" + depth + " voxels");
        }
        Source source = new Source((long) values.length * Float.BYTES);
        source.memory.write(0, values, 0, values.length);
        return wrap(source, Api.FLOAT32, new long[] {width, height, depth, 1, 1}, Collections.emptyList());
    }

    private static Volume planes(ImagePlus image, int count, IntUnaryOperator number) {
        return of(image.getStack(), image.getBitDepth(), new long[] {image.getWidth(), image.getHeight(), count, 1, 1},
                IntStream.range(0, count).map(number).toArray(), Collections.emptyList());
    }

    /** `numbers` has the stack's number of each plane, with z fastest and then the channel. */
    private static Volume of(ImageStack stack, int bits, long[] size, int[] numbers, List<String> options) {
        if (bits == 24) {
            throw new Failure("the image is RGB. Split its channels, or convert it to 8-bit");
        }
        int type = bits == 8 ? Api.UINT8 : bits == 16 ? Api.UINT16 : Api.FLOAT32;
        if (stack instanceof LazyStack && ((LazyStack) stack).isExactly(size, numbers) && options.isEmpty()) {
            return ((LazyStack) stack).volume.share();
        }
        long plane = size[0] * size[1];
        if (stack.isVirtual() && !(stack instanceof LazyStack)) {
            CheckedStack checked = new CheckedStack(stack);
            return wrap(new Source((user, first, sides, data) -> readBox(checked, size, numbers, first, sides, data)),
                    type, size, options);
        }
        Source source = new Source(plane * numbers.length * Volume.bytesOf(type));
        source.retain();
        try {
            IntStream planes = IntStream.range(0, numbers.length);
            (stack.isVirtual() ? planes : planes.parallel())
                    .forEach(i -> copy(stack.getPixels(numbers[i]), 0, (int) plane, source.memory, i * plane));
            return wrap(source, type, size, options);
        } finally {
            source.release();
        }
    }

    private static Volume wrap(Source source, int type, long[] size, List<String> options) {
        Api api = Engine.api();
        Pointer words = Engine.options(options);
        return new Volume(Engine.result(made -> source.memory != null
                ? api.vxm_wrap(Engine.context(), source.memory, type, size, words, made)
                : api.vxm_wrap_callback(Engine.context(), source.callback(), null, type, size, words, made)), source);
    }

    /** JNA would turn an exception into a return of 0, which means success. */
    private static int readBox(CheckedStack stack, long[] size, int[] numbers, Pointer from, Pointer sides,
            Pointer data) {
        long[] first = from.getLongArray(0, size.length);
        long[] box = sides.getLongArray(0, size.length);
        try {
            for (int z = 0; z < box[2]; z++) {
                int number = numbers[(int) ((first[4] * size[3] + first[3]) * size[2] + first[2] + z)];
                ImageProcessor plane = stack.plane(number);
                for (int y = 0; y < box[1]; y++) {
                    copy(plane.getPixels(), (int) ((first[1] + y) * size[0] + first[0]), (int) box[0], data,
                            (z * box[1] + y) * box[0]);
                }
            }
            return 0;
        } catch (RuntimeException | OutOfMemoryError error) {
            IJ.log("voxmill: a virtual stack could not be read: " + error);
            return 1;
        }
    }

    /** `place` counts voxels. */
    private static void copy(Object pixels, int first, int count, Pointer to, long place) {
        if (pixels instanceof byte[]) {
            to.write(place, (byte[]) pixels, first, count);
        } else if (pixels instanceof short[]) {
            to.write(place * Short.BYTES, (short[]) pixels, first, count);
        } else {
            to.write(place * Float.BYTES, (float[]) pixels, first, count);
        }
    }
}

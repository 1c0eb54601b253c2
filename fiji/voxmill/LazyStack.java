package voxmill;

import ij.VirtualStack;
import ij.process.ImageProcessor;
import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;

/** A virtual stack of a volume, which it holds until Java has collected the stack. */
final class LazyStack extends VirtualStack {
    private static final ReferenceQueue<LazyStack> COLLECTED = new ReferenceQueue<>();
    private static final Map<Reference<LazyStack>, Volume> HELD = new HashMap<>();

    final Volume volume;
    private final long[] sides;

    LazyStack(Volume volume) {
        super((int) volume.size()[0], (int) volume.size()[1], null, null);
        this.volume = volume.share();
        sides = volume.size();
        setBitDepth(Byte.SIZE * Volume.bytesOf(volume.shownType()));
        HELD.put(new PhantomReference<>(this, COLLECTED), volume);
    }

    static void releaseCollected() {
        for (Reference<?> stack = COLLECTED.poll(); stack != null; stack = COLLECTED.poll()) {
            HELD.remove(stack).close();
        }
    }

    /** Whether these planes of it are the volume as it is. */
    boolean isExactly(long[] size, int[] numbers) {
        return Arrays.equals(size, sides) && volume.type() == volume.shownType()
                && Arrays.equals(numbers, IntStream.rangeClosed(1, getSize()).toArray());
    }

    @Override
    public int getSize() {
        return (int) (sides[2] * sides[3] * sides[4]);
    }

    @Override
    public int size() {
        return getSize();
    }

    @Override
    public String getSliceLabel(int number) {
        return null;
    }

    @Override
    public ImageProcessor getProcessor(int number) {
        synchronized (Engine.class) {
            return Pull.plane(volume, number - 1);
        }
    }
}

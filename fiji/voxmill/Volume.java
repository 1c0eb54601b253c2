package voxmill;

import com.sun.jna.Pointer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** A lazy image or table of the library, with the sources that it may still read. Each holder closes it once. */
final class Volume implements AutoCloseable {
    private static final int AXES = 5;

    final Pointer handle;
    private final Set<Source> sources = new HashSet<>();
    private int holders = 1;

    Volume(Pointer handle, Source source) {
        this.handle = handle;
        sources.add(source);
        source.retain();
    }

    Volume(Pointer handle, Collection<Volume> inputs) {
        this.handle = handle;
        inputs.forEach(input -> sources.addAll(input.sources));
        sources.forEach(Source::retain);
    }

    static Volume apply(String operation, List<Volume> inputs, List<String> parameters) {
        Pointer[] handles = inputs.stream().map(input -> input.handle).toArray(Pointer[]::new);
        return new Volume(Engine.result(made -> Engine.api().vxm_apply(Engine.context(), operation,
                handles.length > 0 ? handles : null, handles.length, Engine.options(parameters), made)), inputs);
    }

    Volume then(String operation, String... parameters) {
        return apply(operation, Arrays.asList(this), Arrays.asList(parameters));
    }

    /** Along x, y, z, the channels and the time points. */
    long[] size() {
        return Engine.api().vxm_describe(handle).getLongArray(0, AXES);
    }

    int type() {
        return Engine.api().vxm_describe(handle).getInt(AXES * Long.BYTES);
    }

    boolean isMask() {
        return Engine.api().vxm_describe(handle).getInt(AXES * Long.BYTES + Integer.BYTES) == Api.MASK;
    }

    /** The type that ImageJ shows it in. */
    int shownType() {
        return type() == Api.UINT8 || type() == Api.UINT16 ? type() : Api.FLOAT32;
    }

    static int bytesOf(int type) {
        return type == Api.FLOAT32 ? Float.BYTES : type / 2 + 1;
    }

    long bytes() {
        return Arrays.stream(size()).reduce(bytesOf(shownType()), (a, b) -> a * b);
    }

    /** Computes it now. In RAM, it needs its sources no more. */
    void keep() {
        Engine.check(Engine.api().vxm_keep(handle));
        if (Engine.api().vxm_kept_values(handle) != null) {
            dropSources();
        }
    }

    Volume share() {
        holders++;
        return this;
    }

    @Override
    public void close() {
        if (--holders == 0) {
            Engine.api().vxm_release(handle);
            dropSources();
        }
    }

    private void dropSources() {
        new ArrayList<>(sources).forEach(Source::release);
        sources.clear();
    }
}

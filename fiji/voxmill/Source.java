package voxmill;

import com.sun.jna.Native;
import com.sun.jna.Pointer;

/** What a wrapped volume reads: native memory, or a callback. It lasts while any volume is made from it. */
final class Source {
    final Pointer memory;
    private Api.Boxes callback;
    private int users;

    Source(long bytes) {
        long address = Native.malloc(Math.max(bytes, 1));
        if (address == 0) {
            throw new Failure("there is no memory for a copy of " + (bytes >> 20)
                    + " MiB. Open the image as a virtual stack, which is not copied");
        }
        memory = new Pointer(address);
    }

    Source(Api.Boxes callback) {
        memory = null;
        this.callback = callback;
    }

    Api.Boxes callback() {
        return callback;
    }

    void retain() {
        users++;
    }

    void release() {
        if (--users > 0) {
            return;
        }
        callback = null;
        if (memory != null) {
            Native.free(Pointer.nativeValue(memory));
        }
    }
}

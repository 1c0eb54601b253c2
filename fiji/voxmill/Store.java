package voxmill;

import java.util.LinkedHashMap;
import java.util.Map;

/** The images of macros, by name. They outlive each macro, as in CLIJ2. */
final class Store {
    static final Map<String, Volume> IMAGES = new LinkedHashMap<>();

    private Store() {
    }

    static Volume get(String name) {
        Volume image = IMAGES.get(name);
        if (image == null) {
            throw new Failure("there is no image '" + name + "'. Push it first");
        }
        return image;
    }

    /** Takes the volume over. */
    static void put(String name, Volume image) {
        Volume before = IMAGES.put(name, image);
        if (before != null) {
            before.close();
        }
    }

    static void release(String name) {
        Volume image = IMAGES.remove(name);
        if (image != null) {
            image.close();
        }
    }

    static void clear() {
        IMAGES.values().forEach(Volume::close);
        IMAGES.clear();
    }
}

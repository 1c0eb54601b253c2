package voxmill;

import com.sun.jna.Callback;
import com.sun.jna.Library;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;

/** The calls of voxmill.h that the plugin makes. It runs on 64 bits only, so a size_t is a long. */
public interface Api extends Library {
    int UINT8 = 0;
    int UINT16 = 2;
    int FLOAT32 = 6;
    int MASK = 1;
    int WARNING = 1;
    int CANCELLED = 6;
    int IMAGE = 0;
    int TABLE = 1;

    interface Notice extends Callback {
        void invoke(Pointer user, int level, Pointer text);
    }

    interface Progress extends Callback {
        int invoke(Pointer user, double done);
    }

    interface Boxes extends Callback {
        int invoke(Pointer user, Pointer first, Pointer size, Pointer data);
    }

    interface Rows extends Callback {
        int invoke(Pointer user, Pointer values, long rows);
    }

    int vxm_context_create(PointerByReference context);

    Pointer vxm_message(Pointer context);

    int vxm_configure(Pointer context, String name, String value);

    void vxm_on_notice(Pointer context, Notice callback, Pointer user);

    void vxm_on_progress(Pointer context, Progress callback, Pointer user);

    int vxm_devices(Pointer context, PointerByReference json);

    int vxm_schema(Pointer context, String operation, PointerByReference json);

    int vxm_inspect(Pointer image, PointerByReference json);

    int vxm_wrap(Pointer context, Pointer data, int type, long[] size, Pointer options, PointerByReference volume);

    int vxm_wrap_callback(Pointer context, Boxes callback, Pointer user, int type, long[] size, Pointer options,
            PointerByReference volume);

    void vxm_release(Pointer volume);

    Pointer vxm_describe(Pointer volume);

    int vxm_type_of_value(Pointer volume);

    Pointer vxm_column_names(Pointer table);

    Pointer vxm_column_words(Pointer table, int column);

    int vxm_apply(Pointer context, String operation, Pointer[] inputs, int count, Pointer parameters,
            PointerByReference result);

    int vxm_keep(Pointer volume);

    Pointer vxm_kept_values(Pointer volume);

    int vxm_read_box(Pointer volume, long[] first, long[] size, Pointer data, int type, long bytes);

    int vxm_read_table(Pointer table, Rows callback, Pointer user);

    int vxm_write(Pointer volume, String path, Pointer options);

    int vxm_clij_commands(Pointer context, PointerByReference json);

    int vxm_clij_run(Pointer context, String name, Pointer values, int count);
}

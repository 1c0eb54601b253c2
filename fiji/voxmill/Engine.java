package voxmill;

import com.github.openjson.JSONObject;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.StringArray;
import com.sun.jna.ptr.PointerByReference;
import ij.IJ;
import ij.Macro;
import ij.Prefs;
import java.util.Collections;
import java.util.List;
import java.util.function.ToIntFunction;

/** The one context of the library. Whoever uses it, or a volume, holds the lock of this class. */
final class Engine {
    static final String[] SETTINGS = {"device", "memory", "device-memory", "scratch"};
    private static final String UTF8 = "UTF-8";

    /* The library keeps only the addresses of callbacks. */
    private static final Api.Notice NOTICE = (user, level, text) -> {
        if (level == Api.WARNING) {
            IJ.log("voxmill: " + text(text));
        }
    };
    private static final Api.Progress PROGRESS = (user, done) -> {
        IJ.showProgress(done);
        return IJ.escapePressed() ? 1 : 0;
    };

    private static Api api;
    private static Pointer context;

    private Engine() {
    }

    @SuppressWarnings("deprecation") // Fiji may have JNA 4, which lacks Native.load
    static Api api() {
        if (api == null) {
            Api loaded = Native.loadLibrary(Libraries.path(), Api.class,
                    Collections.singletonMap(Library.OPTION_STRING_ENCODING, UTF8));
            PointerByReference made = new PointerByReference();
            if (loaded.vxm_context_create(made) != 0) {
                throw new Failure("there is no memory to start voxmill");
            }
            api = loaded;
            context = made.getValue();
            api.vxm_on_notice(context, NOTICE, null);
            api.vxm_on_progress(context, PROGRESS, null);
            for (String name : SETTINGS) {
                String value = Prefs.get("voxmill." + name, "");
                if (!value.isEmpty() && api.vxm_configure(context, name, value) != 0) {
                    IJ.log("voxmill: a saved setting is left out: " + text(api.vxm_message(context)));
                }
            }
        }
        return api;
    }

    static Pointer context() {
        api();
        return context;
    }

    static void check(int status) {
        IJ.showProgress(1.0);
        if (status == Api.CANCELLED) {
            IJ.resetEscape();
            throw new RuntimeException(Macro.MACRO_CANCELED);
        }
        if (status != 0) {
            throw new Failure(text(api.vxm_message(context)));
        }
    }

    /** Makes a call that hands out a pointer. */
    static Pointer result(ToIntFunction<PointerByReference> call) {
        PointerByReference made = new PointerByReference();
        check(call.applyAsInt(made));
        return made.getValue();
    }

    static String text(Pointer characters) {
        return characters.getString(0, UTF8);
    }

    static String[] texts(Pointer list) {
        return list.getStringArray(0, UTF8);
    }

    /** Names and values in turn. JNA itself would take the system's encoding for those. */
    static Pointer options(List<String> words) {
        return new StringArray(words.toArray(new String[0]), UTF8);
    }

    static JSONObject devices() {
        return new JSONObject(text(result(json -> api().vxm_devices(context(), json))));
    }
}

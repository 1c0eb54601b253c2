package voxmill;

import com.sun.jna.Pointer;
import ij.ImagePlus;
import ij.measure.Calibration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** The voxel size between ImageJ and the library. */
final class Calibrations {
    /* In the order of vxm_unit. */
    private static final String[] UNITS = {"pixel", "angstrom", "nm", "micron", "mm", "cm", "m", "inch"};
    private static final int VOXEL_SIZE_AT = 48;
    private static final int UNIT_AT = 72;

    private Calibrations() {
    }

    static List<String> optionsOf(ImagePlus image) {
        Calibration scale = image.getCalibration();
        List<String> options = new ArrayList<>();
        if (scale.scaled()) {
            String unit = scale.getUnit().matches("pixels?|units?|\\s*") ? "" : scale.getUnit();
            Collections.addAll(options, "voxel-size",
                    scale.pixelWidth + "," + scale.pixelHeight + "," + scale.pixelDepth + unit);
        }
        return options;
    }

    /** `from` is the input, for what the library does not carry; or null. */
    static void set(ImagePlus image, Volume volume, ImagePlus from) {
        Pointer info = Engine.api().vxm_describe(volume.handle);
        double[] sides = info.getDoubleArray(VOXEL_SIZE_AT, 3);
        Calibration scale = image.getCalibration();
        scale.pixelWidth = sides[0] > 0 ? sides[0] : 1;
        scale.pixelHeight = sides[1] > 0 ? sides[1] : 1;
        scale.pixelDepth = sides[2] > 0 ? sides[2] : 1;
        scale.setUnit(UNITS[info.getInt(UNIT_AT)]);
        if (from != null) {
            scale.frameInterval = from.getCalibration().frameInterval;
            scale.setTimeUnit(from.getCalibration().getTimeUnit());
        }
    }

    static void copyOrigin(ImagePlus from, ImagePlus image) {
        image.getCalibration().xOrigin = from.getCalibration().xOrigin;
        image.getCalibration().yOrigin = from.getCalibration().yOrigin;
        image.getCalibration().zOrigin = from.getCalibration().zOrigin;
    }
}

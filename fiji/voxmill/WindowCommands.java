package voxmill;

import ij.IJ;
import ij.ImagePlus;
import ij.WindowManager;
import ij.gui.PointRoi;
import ij.gui.Roi;
import ij.plugin.filter.ThresholdToSelection;
import ij.plugin.frame.RoiManager;
import ij.process.ImageProcessor;
import java.awt.Rectangle;
import java.util.Arrays;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;

/** The commands between the store and ImageJ's windows, selections and files. */
final class WindowCommands {
    private WindowCommands() {
    }

    static void addTo(Map<String, Command> commands) {
        commands.put("push", pushing(Push::asClij));
        commands.put("pushCurrentZStack", pushing(Push::zStack));
        commands.put("pushCurrentSlice", pushing(Push::slice));
        commands.put("pushCurrentSelection", pushing(image -> selected(Push.asClij(image), image)));
        commands.put("pushCurrentSliceSelection", pushing(image -> selected(Push.slice(image), image)));
        commands.put("pushAs", new Command("tt",
                given -> Store.put(given.text(1), Push.asClij(window(given.text(0))))));
        commands.put("pushTile", new Command("tnnnnnnnnn", WindowCommands::pushTile));
        commands.put("pullTile", new Command("tnnnnnnnnn", WindowCommands::pullTile));
        commands.put("release", new Command("t", given -> Store.release(given.text(0))));
        commands.put("clear", new Command("", given -> Store.clear()));
        commands.put("pull", new Command("t", given -> Pull.show(Pull.image(given.image(0), given.text(0)))));
        commands.put("pullBinary", new Command("t", WindowCommands::pullBinary));
        commands.put("pullToCurrentSlice", new Command("tt", given -> pullInto(given, false)));
        commands.put("pullToCurrentSliceSelection", new Command("tt", given -> pullInto(given, true)));
        commands.put("pullAsROI", new Command("t", given -> current().setRoi(selection(given.image(0)))));
        commands.put("pullToROIManager", new Command("t", given -> add(selection(given.image(0)))));
        commands.put("pullLabelsToROIManager", new Command("t",
                given -> traceLabels(given.image(0), WindowCommands::add)));
        commands.put("pullLabelsToROIList", new Command("t",
                given -> traceLabels(given.image(0), roi -> IJ.log(roi.toString()))));
        commands.put("pull2DPointListAsRoi", new Command("tA", WindowCommands::pullPoints));
        commands.put("saveAsTIF", new Command("tt", given -> Engine.check(Engine.api().vxm_write(given.image(0).handle,
                given.text(1), Engine.options(Arrays.asList("force", "yes"))))));
    }

    private static Command pushing(Function<ImagePlus, Volume> push) {
        return new Command("t", given -> Store.put(given.text(0), push.apply(window(given.text(0)))));
    }

    private static ImagePlus window(String title) {
        ImagePlus image = WindowManager.getImage(title);
        if (image == null) {
            throw new Failure("there is no window '" + title + "'");
        }
        return image;
    }

    private static ImagePlus current() {
        ImagePlus image = WindowManager.getCurrentImage();
        if (image == null) {
            throw new Failure("no image is open");
        }
        return image;
    }

    private static Rectangle boundsOf(ImagePlus image) {
        Rectangle whole = new Rectangle(image.getWidth(), image.getHeight());
        return image.getRoi() == null ? whole : image.getRoi().getBounds().intersection(whole);
    }

    private static Volume selected(Volume pushed, ImagePlus image) {
        Rectangle box = boundsOf(image);
        String region = box.x + ":" + (box.x + box.width) + "," + box.y + ":" + (box.y + box.height);
        try (Volume whole = pushed) {
            return whole.then("crop", "region", region);
        }
    }

    /** The numbers are the tile's index, its size and its margin, each along x, y and z. */
    private static void pushTile(Arguments given) {
        StringJoiner region = new StringJoiner(",");
        try (Volume whole = Push.zStack(window(given.text(0)))) {
            for (int axis = 0; axis < 3; axis++) {
                int side = given.integer(4 + axis);
                int first = given.integer(1 + axis) * side;
                int margin = given.integer(7 + axis);
                region.add(Math.max(first - margin, 0) + ":" + Math.min(first + side + margin, whole.size()[axis]));
            }
            Store.put(given.text(0), whole.then("crop", "region", region.toString()));
        }
    }

    private static void pullTile(Arguments given) {
        ImagePlus target = window(given.text(0));
        int[] first = new int[3];
        StringJoiner region = new StringJoiner(",");
        for (int axis = 0; axis < 3; axis++) {
            first[axis] = given.integer(1 + axis) * given.integer(4 + axis);
            int margin = Math.min(given.integer(7 + axis), first[axis]);
            region.add(margin + ":" + Math.min(margin + given.integer(4 + axis), given.image(0).size()[axis]));
        }
        try (Volume inner = given.image(0).then("crop", "region", region.toString());
                Volume tile = inTypeOf(target, inner)) {
            tile.keep();
            for (int z = 0; z < Math.min(tile.size()[2], target.getNSlices() - first[2]); z++) {
                int number = target.getStackIndex(target.getChannel(), first[2] + z + 1, target.getFrame());
                target.getStack().getProcessor(number).insert(Pull.plane(tile, z), first[0], first[1]);
            }
        }
        target.updateAndDraw();
    }

    private static Volume inTypeOf(ImagePlus target, Volume image) {
        int bits = target.getBitDepth();
        if (bits == 24 || target.getStack().isVirtual()) {
            throw new Failure("'" + target.getTitle() + "' is RGB or a virtual stack, so it cannot take the image");
        }
        return image.then("calc", "expr", bits == 32 ? "float32(a)" : "uint" + bits + "(trunc(a))");
    }

    private static void pullBinary(Arguments given) {
        try (Volume mask = given.image(0).then("calc", "expr", "where(a >= 1, 255, 0)")) {
            Pull.show(Pull.image(mask, given.text(0)));
        }
    }

    private static void pullInto(Arguments given, boolean atSelection) {
        ImagePlus target = window(given.text(1));
        Rectangle box = atSelection ? boundsOf(target) : new Rectangle();
        try (Volume converted = inTypeOf(target, given.image(0))) {
            target.getProcessor().insert(Pull.plane(converted, 0), box.x, box.y);
        }
        target.updateAndDraw();
    }

    private static Roi selection(Volume image) {
        return selection(Pull.plane(image, 0).convertToFloat(), Float.MIN_VALUE, Float.MAX_VALUE);
    }

    private static Roi selection(ImageProcessor plane, double least, double most) {
        plane.setThreshold(least, most, ImageProcessor.NO_LUT_UPDATE);
        return new ThresholdToSelection().convert(plane);
    }

    private static void add(Roi roi) {
        if (roi != null) {
            RoiManager open = RoiManager.getInstance(); // in batch mode, a hidden one
            (open != null ? open : RoiManager.getRoiManager()).addRoi(roi);
        }
    }

    /** Each label is traced within its own box. */
    private static void traceLabels(Volume labels, Consumer<Roi> take) {
        labels.keep();
        ImageProcessor plane = Pull.plane(labels, 0).convertToFloat();
        Map<Float, Rectangle> boxes = new TreeMap<>();
        for (int i = 0; i < plane.getPixelCount(); i++) {
            if (plane.getf(i) > 0) {
                Rectangle pixel = new Rectangle(i % plane.getWidth(), i / plane.getWidth(), 1, 1);
                boxes.merge(plane.getf(i), pixel, Rectangle::union);
            }
        }
        boxes.forEach((label, box) -> {
            plane.setRoi(box);
            Roi roi = selection(plane.crop(), label, label);
            roi.setLocation(box.x, box.y);
            roi.setName("Label_" + label.intValue());
            take.accept(roi);
        });
    }

    private static void pullPoints(Arguments given) {
        ImageProcessor list = Pull.plane(given.image(0), 0);
        PointRoi points = new PointRoi();
        for (int i = 0; i < list.getWidth(); i++) {
            points.addPoint(list.getPixelValue(i, 0), list.getPixelValue(i, 1));
        }
        current().setRoi(points);
    }
}

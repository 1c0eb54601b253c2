package voxmill;

import ij.ImageStack;
import ij.VirtualStack;
import ij.process.ImageProcessor;
import java.io.File;
import java.util.HashMap;
import java.util.Map;

/** A virtual stack, with its files as they were at the push. ImageJ makes a blank plane where it cannot read one. */
final class CheckedStack {
    private final ImageStack stack;
    private final Map<File, String> versions = new HashMap<>();

    CheckedStack(ImageStack stack) {
        this.stack = stack;
        for (int number = 1; fileOf(1) != null && number <= stack.getSize(); number++) {
            versions.computeIfAbsent(fileOf(number), CheckedStack::versionOf);
        }
    }

    ImageProcessor plane(int number) {
        ImageProcessor plane = stack.getProcessor(number);
        File file = fileOf(number);
        if (file != null && !versionOf(file).equals(versions.get(file))) {
            throw new Failure(file + " has changed or gone since the push");
        }
        if (plane.getBitDepth() != stack.getBitDepth() || plane.getWidth() != stack.getWidth()
                || plane.getHeight() != stack.getHeight()) {
            throw new Failure("plane " + number + " has another size or type than its stack");
        }
        return plane;
    }

    /** Null for a stack that names no files. */
    private File fileOf(int number) {
        String folder = stack instanceof VirtualStack ? ((VirtualStack) stack).getDirectory() : null;
        String name = folder == null ? null : ((VirtualStack) stack).getFileName(number);
        return name == null ? null : new File(folder, name);
    }

    private static String versionOf(File file) {
        return file.length() + " " + file.lastModified();
    }
}

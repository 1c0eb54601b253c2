package voxmill;

import com.sun.jna.Platform;
import ij.Prefs;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.stream.Collectors;

/** Finds the native library: where the property voxmill.library says, or else unpacked from the jar. */
final class Libraries {
    private Libraries() {
    }

    static String path() {
        String stated = System.getProperty("voxmill.library");
        try {
            return stated != null ? stated : unpack("/native/" + Platform.RESOURCE_PREFIX + "/");
        } catch (IOException error) {
            throw new Failure("voxmill's libraries could not be unpacked: " + error);
        }
    }

    /** The index has a checksum of the files, and then their names, with voxmill's own first. */
    private static String unpack(String folder) throws IOException {
        InputStream index = Libraries.class.getResourceAsStream(folder + "index");
        if (index == null) {
            throw new Failure("this jar has no build of voxmill for " + Platform.RESOURCE_PREFIX);
        }
        List<String> lines;
        try (BufferedReader reader = new BufferedReader(new InputStreamReader(index, StandardCharsets.UTF_8))) {
            lines = reader.lines().collect(Collectors.toList());
        }
        Path place = Files.createDirectories(Paths.get(Prefs.getPrefsDir(), "voxmill", lines.get(0)));
        for (String name : lines.subList(1, lines.size())) {
            if (!Files.exists(place.resolve(name))) {
                copyWhole(folder + name, place.resolve(name));
            }
        }
        return place.resolve(lines.get(1)).toAbsolutePath().toString();
    }

    /** Another ImageJ may be unpacking the same file, and may have loaded it already. */
    private static void copyWhole(String resource, Path file) throws IOException {
        Path partial = Files.createTempFile(file.getParent(), null, ".partial");
        try (InputStream bytes = Libraries.class.getResourceAsStream(resource)) {
            Files.copy(bytes, partial, StandardCopyOption.REPLACE_EXISTING);
            if (!Files.exists(file)) {
                Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
            }
        } finally {
            Files.deleteIfExists(partial);
        }
    }
}

package voxmill;

import ij.IJ;
import ij.measure.ResultsTable;
import ij.process.AutoThresholder;
import ij.process.ImageProcessor;
import java.util.Arrays;
import java.util.Map;
import java.util.StringJoiner;
import java.util.stream.IntStream;

/** The commands between images and a macro's arrays, texts and Results. */
final class NumberCommands {
    private static final String VECTOR = "\0vector"; // no title has this name
    private static final int BINS = 256;

    private NumberCommands() {
    }

    static void addTo(Map<String, Command> commands) {
        commands.put("pushArray", new Command("Dannn", given -> push(given, given.numbers(1), given.integer(4))));
        commands.put("pushArray2D", new Command("Dann", given -> push(given, given.numbers(1), 1)));
        commands.put("pushString", new Command("Dtnnn", given -> push(given, parse(given.text(1)), given.integer(4))));
        commands.put("pullString", new Command("tT", given -> given.give(1, textOf(given.image(0)))));
        commands.put("print", new Command("t", given -> IJ.log(textOf(given.image(0)))));
        for (String name : Arrays.asList("pushResultsTable", "resultsTableToImage2D")) {
            commands.put(name, new Command("D", NumberCommands::pushTable));
        }
        for (String name : Arrays.asList("pushResultsTableColumn", "resultsTableColumnToImage")) {
            commands.put(name, new Command("Dt", NumberCommands::pushColumn));
        }
        for (String name : Arrays.asList("pullToResultsTable", "image2DToResultsTable")) {
            commands.put(name, new Command("t", NumberCommands::pullTable));
        }
        commands.put("pullToResultsTableColumn", new Command("ttn", NumberCommands::pullColumn));
        commands.put("getAutomaticThreshold", new Command("ttN", given -> findThreshold(commands, given)));
        Command byLabel = commands.get("replaceIntensities");
        commands.put("generateParametricImageFromResultsTableColumn", new Command("tDt",
                given -> withVector(column(given.text(2)), byLabel, given.text(0), VECTOR, given.destination(1))));
        Command byPlane = commands.get("multiplyImageStackWithScalars");
        commands.put("multiplyImageStackWithScalars", new Command("tDa",
                given -> withVector(given.numbers(2), byPlane, given.text(0), given.destination(1), VECTOR)));
    }

    /** The least value of the foreground, by ImageJ's method on 256 bins. */
    private static void findThreshold(Map<String, Command> commands, Arguments given) {
        AutoThresholder.Method method = Arrays.stream(AutoThresholder.Method.values())
                .filter(one -> one.name().equalsIgnoreCase(given.text(1))).findAny()
                .orElseThrow(() -> new Failure("there is no method '" + given.text(1) + "'"));
        Double[] least = {0.0};
        Double[] most = {255.0};
        if (given.image(0).type() != Api.UINT8) {
            commands.get("getMinimumOfAllPixels").body.accept(new Arguments("", new Object[] {given.text(0), least}));
            commands.get("getMaximumOfAllPixels").body.accept(new Arguments("", new Object[] {given.text(0), most}));
        }
        try {
            commands.get("histogram").body.accept(
                    new Arguments("", new Object[] {given.text(0), VECTOR, (double) BINS, least[0], most[0], 0.0}));
            ImageProcessor counts = Pull.plane(Store.get(VECTOR), 0);
            double unit = Math.max(1, (double) given.image(0).bytes() / Integer.MAX_VALUE); // ImageJ sums them as int
            int bin = new AutoThresholder().getThreshold(method,
                    IntStream.range(0, BINS).map(i -> (int) Math.ceil(counts.getf(i) / unit)).toArray());
            given.give(2, least[0] + (bin + 1) * (most[0] - least[0]) / (BINS - 1));
        } finally {
            Store.release(VECTOR);
        }
    }

    /** Runs a command while the values are stored as an image. */
    private static void withVector(float[] values, Command command, String... images) {
        Store.put(VECTOR, Push.numbers(values, values.length, 1, 1));
        try {
            command.body.accept(new Arguments("", images));
        } finally {
            Store.release(VECTOR);
        }
    }

    private static void push(Arguments given, float[] values, int depth) {
        Store.put(given.destination(0), Push.numbers(values, given.integer(2), given.integer(3), depth));
    }

    private static float[] parse(String text) {
        String[] words = text.trim().split("\\s+");
        float[] values = new float[words.length];
        for (int i = 0; i < words.length; i++) {
            try {
                values[i] = Float.parseFloat(words[i]);
            } catch (NumberFormatException error) {
                throw new Failure("'" + words[i] + "' is no number");
            }
        }
        return values;
    }

    /** A line for each row, and an empty one between planes. */
    private static String textOf(Volume image) {
        StringJoiner planes = new StringJoiner("\n\n");
        image.keep();
        for (int z = 0; z < image.size()[2]; z++) {
            ImageProcessor plane = Pull.plane(image, z);
            StringJoiner rows = new StringJoiner("\n");
            for (int y = 0; y < plane.getHeight(); y++) {
                StringJoiner row = new StringJoiner(" ");
                for (int x = 0; x < plane.getWidth(); x++) {
                    row.add(Float.toString(plane.getf(x, y)));
                }
                rows.add(row.toString());
            }
            planes.add(rows.toString());
        }
        return planes.toString();
    }

    private static float[] column(String name) {
        ResultsTable table = Results.table();
        int index = table.getColumnIndex(name);
        if (index == ResultsTable.COLUMN_NOT_FOUND) {
            throw new Failure("the Results have no column '" + name + "'");
        }
        return table.getColumn(index);
    }

    private static void pushColumn(Arguments given) {
        float[] values = column(given.text(1));
        Store.put(given.destination(0), Push.numbers(values, values.length, 1, 1));
    }

    private static void pushTable(Arguments given) {
        String[] names = Arrays.stream(Results.table().getHeadings()).filter(name -> !name.equals("Label"))
                .toArray(String[]::new);
        float[] values = new float[names.length * Results.table().size()];
        for (int x = 0; x < names.length; x++) {
            float[] column = column(names[x]);
            for (int y = 0; y < column.length; y++) {
                values[y * names.length + x] = column[y];
            }
        }
        Store.put(given.destination(0), Push.numbers(values, names.length, Results.table().size(), 1));
    }

    private static void pullTable(Arguments given) {
        ImageProcessor plane = Pull.plane(given.image(0), 0);
        for (int y = 0; y < plane.getHeight(); y++) {
            Results.table().incrementCounter();
            for (int x = 0; x < plane.getWidth(); x++) {
                Results.table().addValue("X" + x, plane.getf(x, y));
            }
        }
        Results.show();
    }

    private static void pullColumn(Arguments given) {
        ImageProcessor plane = Pull.plane(given.image(0), 0);
        int first = given.number(2) != 0 ? Results.table().size() : 0;
        for (int i = 0; i < plane.getPixelCount(); i++) {
            Results.table().setValue(given.text(1), first + i, plane.getf(i));
        }
        Results.show();
    }
}

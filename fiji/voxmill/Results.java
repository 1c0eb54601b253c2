package voxmill;

import com.sun.jna.Pointer;
import ij.measure.ResultsTable;
import java.util.ArrayList;
import java.util.List;

/** ImageJ's tables, filled from the library's. */
final class Results {
    private Results() {
    }

    static void append(Volume rows, ResultsTable table) {
        String[] names = Engine.texts(Engine.api().vxm_column_names(rows.handle));
        List<double[]> blocks = new ArrayList<>();
        Engine.check(Engine.api().vxm_read_table(rows.handle, (user, values, count) -> {
            try {
                blocks.add(values.getDoubleArray(0, (int) count * names.length));
                return 0;
            } catch (OutOfMemoryError error) {
                return 1;
            }
        }, null));
        String[][] words = new String[names.length][];
        for (int column = 0; column < names.length; column++) {
            Pointer list = Engine.api().vxm_column_words(rows.handle, column);
            words[column] = list == null ? null : Engine.texts(list);
        }
        for (double[] block : blocks) {
            for (int i = 0; i < block.length; i++) {
                int column = i % names.length;
                if (column == 0) {
                    table.incrementCounter();
                }
                if (words[column] == null) {
                    table.addValue(names[column], block[i]);
                } else {
                    table.addValue(names[column], Double.isNaN(block[i]) ? "" : words[column][(int) block[i]]);
                }
            }
        }
    }

    static ResultsTable table() {
        return ResultsTable.getResultsTable();
    }

    static void show() {
        table().show("Results");
    }
}

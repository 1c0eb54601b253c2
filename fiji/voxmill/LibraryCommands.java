package voxmill;

import com.github.openjson.JSONArray;
import com.github.openjson.JSONObject;
import com.sun.jna.Memory;
import com.sun.jna.Pointer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** The commands that the library's table describes. */
final class LibraryCommands {
    /* The layout of vxm_clij_value. */
    private static final long VALUE_BYTES = 24;
    private static final long NUMBER_AT = 8;
    private static final long TEXT_AT = 16;

    private static final List<String> ROLES = Arrays.asList("image", "changed", "text", "destination", "number",
            "returned", "reported", "table");
    private static final String[] LETTERS = {"t", "t", "t", "D", "n", "N", "", ""};

    private LibraryCommands() {
    }

    static void addTo(Map<String, Command> commands) {
        Pointer text = Engine.result(json -> Engine.api().vxm_clij_commands(Engine.context(), json));
        JSONArray all = new JSONArray(Engine.text(text));
        for (int i = 0; i < all.length(); i++) {
            String name = all.getJSONObject(i).getString("name");
            if (name.startsWith("cle.")) {
                continue;
            }
            JSONArray parameters = all.getJSONObject(i).getJSONArray("parameters");
            StringBuilder signature = new StringBuilder();
            for (int index = 0; index < parameters.length(); index++) {
                signature.append(LETTERS[ROLES.indexOf(parameters.getJSONObject(index).getString("role"))]);
            }
            commands.put(name, new Command(signature.toString(), arguments -> run(name, parameters, arguments)));
        }
    }

    /** Results come after all that a macro gives, so the parameters have the places of its arguments. */
    private static void run(String name, JSONArray parameters, Arguments arguments) {
        Memory values = new Memory(VALUE_BYTES * parameters.length());
        List<Volume> inputs = new ArrayList<>();
        List<Memory> texts = new ArrayList<>();
        values.clear();
        for (int index = 0; index < parameters.length(); index++) {
            Pointer value = values.share(index * VALUE_BYTES);
            String role = parameters.getJSONObject(index).getString("role");
            Volume image = null;
            if (role.equals("number")) {
                value.setDouble(NUMBER_AT, arguments.number(index));
            } else if (role.equals("text")) {
                texts.add(ended(arguments.text(index)));
                value.setPointer(TEXT_AT, texts.get(texts.size() - 1));
            } else if (role.equals("destination")) {
                image = Store.IMAGES.get(arguments.destination(index));
            } else if (role.equals("image") || role.equals("changed")) {
                image = arguments.image(index);
            }
            if (image != null) {
                inputs.add(image);
                value.setPointer(0, image.handle);
            }
        }
        Engine.check(Engine.api().vxm_clij_run(Engine.context(), name, values, parameters.length()));
        texts.clear(); // until here, they must not be collected
        takeResults(parameters, arguments, values, inputs);
    }

    private static void takeResults(JSONArray parameters, Arguments arguments, Memory values, List<Volume> inputs) {
        List<Runnable> storing = new ArrayList<>();
        boolean reports = false;
        for (int index = 0; index < parameters.length(); index++) {
            Pointer value = values.share(index * VALUE_BYTES);
            JSONObject parameter = parameters.getJSONObject(index);
            String role = parameter.getString("role");
            if (role.equals("destination") || role.equals("changed")) {
                Volume made = new Volume(value.getPointer(0), inputs);
                String name = arguments.text(index);
                storing.add(() -> Store.put(name, made));
            } else if (role.equals("returned")) {
                arguments.give(index, value.getDouble(NUMBER_AT));
            } else if (role.equals("reported")) {
                if (!reports) {
                    Results.table().incrementCounter();
                }
                Results.table().addValue(parameter.getString("name"), value.getDouble(NUMBER_AT));
                reports = true;
            } else if (role.equals("table")) {
                try (Volume rows = new Volume(value.getPointer(0), inputs)) {
                    Results.append(rows, Results.table());
                }
                reports = true;
            }
        }
        storing.forEach(Runnable::run); // which may release an input
        if (reports) {
            Results.show();
        }
    }

    private static Memory ended(String text) {
        byte[] bytes = (text + '\0').getBytes(StandardCharsets.UTF_8);
        Memory memory = new Memory(bytes.length);
        memory.write(0, bytes, 0, bytes.length);
        return memory;
    }
}

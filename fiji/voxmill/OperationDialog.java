package voxmill;

import com.github.openjson.JSONArray;
import com.github.openjson.JSONObject;
import com.sun.jna.Pointer;
import ij.CompositeImage;
import ij.IJ;
import ij.ImagePlus;
import ij.Macro;
import ij.Prefs;
import ij.WindowManager;
import ij.gui.GenericDialog;
import ij.measure.ResultsTable;
import ij.plugin.PlugIn;
import java.awt.TextField;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;

/** A recordable dialog for an operation, made from the schema. Its first image is the current one. */
public final class OperationDialog implements PlugIn {
    private static final String UNSET = "(default)";
    private static final String NONE = "(none)";
    private static final int FIELD_WIDTH = 16;
    private static final int HINT_LETTERS = 70;

    private JSONObject operation;
    private final List<JSONObject> fields = new ArrayList<>();

    @Override
    public void run(String name) {
        try {
            synchronized (Engine.class) {
                Pointer schema = Engine.result(json -> Engine.api().vxm_schema(Engine.context(), name, json));
                operation = new JSONObject(Engine.text(schema)).getJSONArray("operations").getJSONObject(0);
            }
            JSONArray inputs = operation.getJSONArray("inputs");
            ImagePlus image = inputs.length() > 0 && isImage(inputs.getJSONObject(0)) ? IJ.getImage() : null;
            addFields(inputs, image == null ? 0 : 1);
            addFields(operation.getJSONArray("parameters"), 0);
            checkNames(Macro.getOptions());
            GenericDialog dialog = makeDialog();
            if (!fields.isEmpty()) {
                dialog.showDialog();
            }
            if (!dialog.wasCanceled()) {
                synchronized (Engine.class) {
                    apply(image, dialog);
                }
            }
        } catch (Failure error) {
            String message = error.getMessage().replaceFirst(", as in voxel-size=\\S*", " in Image > Properties");
            IJ.log("voxmill, " + name + ": " + message);
            IJ.error("voxmill " + name, message);
        }
    }

    /** ImageJ passes over a macro's options that no field has. */
    private void checkNames(String options) {
        for (String word : (options == null ? "" : options).replaceAll("=(\\[.*?\\]|'.*?')", "=").split("\\s+")) {
            if (!word.isEmpty() && fields.stream().noneMatch(field -> word.startsWith(field.getString("name") + "="))) {
                throw new Failure("'" + word + "' sets none of its fields. Write name=value, with a name of: "
                        + fields.stream().map(field -> field.getString("name")).collect(Collectors.joining(", ")));
            }
        }
    }

    private void addFields(JSONArray list, int first) {
        for (int i = first; i < list.length(); i++) {
            fields.add(list.getJSONObject(i));
        }
    }

    private static boolean isImage(JSONObject field) {
        return field.getString("type").matches("image|labels");
    }

    private static String defaultOf(JSONObject field) {
        return field.isNull("default") ? "" : field.getString("default");
    }

    /** What a field may be; empty for one of text. A switch is a choice, since a macro sets every checkbox. */
    private static List<String> choicesOf(JSONObject field) {
        List<String> choices = new ArrayList<>();
        JSONArray listed = field.optJSONArray("choices");
        if (isImage(field)) {
            choices.add(NONE);
            Collections.addAll(choices, WindowManager.getImageTitles());
        } else if (listed != null && listed.length() > 0) {
            choices.add(UNSET);
            for (int i = 0; i < listed.length(); i++) {
                choices.add(listed.getString(i));
            }
        } else if (field.getString("type").equals("switch")) {
            Collections.addAll(choices, UNSET, "yes", "no");
        }
        return choices;
    }

    private GenericDialog makeDialog() {
        GenericDialog dialog = new GenericDialog("voxmill " + operation.getString("name"));
        StringBuilder help = new StringBuilder("<html><body style='width: 500px'>");
        help.append(escaped(operation.optString("details")));
        dialog.addMessage(operation.getString("summary"));
        for (JSONObject field : fields) {
            String name = field.getString("name");
            List<String> choices = choicesOf(field);
            if (choices.isEmpty()) {
                dialog.addStringField(name, defaultOf(field)); // a wider one would take the rest of its row
                ((TextField) dialog.getStringFields().lastElement()).setColumns(FIELD_WIDTH);
            } else {
                String shown = choices.contains(defaultOf(field)) ? defaultOf(field) : choices.get(0);
                dialog.addChoice(name, choices.toArray(new String[0]), shown);
            }
            dialog.addToSameRow();
            dialog.addMessage(hintOf(field));
            help.append("<p><b>").append(name).append("</b>: ").append(escaped(field.getString("help")));
        }
        dialog.addHelp(help.toString());
        return dialog;
    }

    private static String hintOf(JSONObject field) {
        String help = field.getString("help");
        return help.length() <= HINT_LETTERS ? help : help.substring(0, help.lastIndexOf(' ', HINT_LETTERS)) + " ...";
    }

    private static String escaped(String text) {
        return text.replace("&", "&amp;").replace("<", "&lt;");
    }

    /** A field that keeps its default is not given, since some go only with certain others. */
    private void apply(ImagePlus image, GenericDialog dialog) {
        List<Volume> inputs = new ArrayList<>();
        List<String> parameters = new ArrayList<>();
        try {
            if (image != null) {
                inputs.add(Push.whole(image));
            }
            for (JSONObject field : fields) {
                String value = choicesOf(field).isEmpty() ? dialog.getNextString().trim() : dialog.getNextChoice();
                if (value.isEmpty() || value.equals(UNSET) || value.equals(NONE) || value.equals(defaultOf(field))) {
                    continue;
                }
                if (isImage(field)) {
                    inputs.add(Push.whole(WindowManager.getImage(value)));
                    value = "@" + (inputs.size() - 1);
                }
                Collections.addAll(parameters, field.getString("name"), value);
            }
            try (Volume result = Volume.apply(operation.getString("name"), inputs, parameters)) {
                show(result, image);
            }
        } finally {
            inputs.forEach(Volume::close);
        }
    }

    private void show(Volume result, ImagePlus from) {
        String name = operation.getString("name");
        String title = from == null ? name : from.getShortTitle() + "-" + name;
        if (Engine.api().vxm_type_of_value(result.handle) == Api.TABLE) {
            ResultsTable table = new ResultsTable();
            Results.append(result, table);
            table.show(title);
            return;
        }
        ImagePlus image;
        try (Volume shown = result.isMask() ? result.then("calc", "expr", "where(a, 255, 0)") : result.share()) {
            image = inColoursOf(from, Pull.image(shown, WindowManager.makeUniqueName(title)));
        }
        if (result.isMask() && !Prefs.blackBackground) {
            image.getProcessor().invertLut(); // as Convert to Mask does
            image.getStack().setColorModel(image.getProcessor().getColorModel());
        }
        Calibrations.set(image, result, from);
        if (from != null && !operation.getString("category").matches("Geometry|Registration")) {
            Calibrations.copyOrigin(from, image);
        }
        Pull.show(image);
    }

    private static ImagePlus inColoursOf(ImagePlus from, ImagePlus image) {
        if (from == null || !from.isComposite() || from.getNChannels() != image.getNChannels()) {
            return image;
        }
        CompositeImage composite = new CompositeImage(image, from.getCompositeMode());
        composite.setLuts(from.getLuts());
        composite.resetDisplayRanges();
        return composite;
    }
}

package voxmill;

import com.github.openjson.JSONArray;
import com.github.openjson.JSONObject;
import ij.IJ;
import ij.macro.ExtensionDescriptor;
import ij.macro.Functions;
import ij.macro.Interpreter;
import ij.macro.MacroExtension;
import ij.plugin.PlugIn;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The macro functions Ext.CLIJ2_..., under all three of their prefixes. The option cl_device is passed over, since
 * published macros name their author's card. */
public final class MacroExtensions implements PlugIn, MacroExtension {
    private static final String[] PREFIXES = {"CLIJ2_", "CLIJx_", "CLIJ_"};
    private static final Map<String, Command> COMMANDS = new TreeMap<>();
    private static final StringBuilder TRACE = new StringBuilder();
    private static boolean tracing;

    @Override
    public void run(String argument) {
        if (!IJ.macroRunning()) {
            IJ.showMessage("voxmill", "Run this command at the start of a macro, to use Ext.CLIJ2_push and its kin.");
            return;
        }
        synchronized (Engine.class) {
            try {
                listCommands();
            } catch (Failure | LinkageError error) {
                stop("starting", error);
            }
        }
        Functions.registerExtensions(this);
    }

    private static void listCommands() {
        if (!COMMANDS.isEmpty()) {
            return;
        }
        LibraryCommands.addTo(COMMANDS);
        WindowCommands.addTo(COMMANDS);
        NumberCommands.addTo(COMMANDS);
        COMMANDS.put("reportMemory", new Command("", given -> reportMemory()));
        COMMANDS.put("getGPUProperties", new Command("TNN", MacroExtensions::describeDevice));
        COMMANDS.put("GPUProperties", new Command("", given -> listDevices(true)));
        COMMANDS.put("listAvailableGPUs", new Command("", given -> listDevices(false)));
        COMMANDS.put("clInfo", new Command("", given -> IJ.log(Engine.devices().toString(2))));
        COMMANDS.put("help", new Command("t", given -> COMMANDS.keySet().stream()
                .filter(name -> name.toLowerCase().contains(given.text(0).toLowerCase()))
                .forEach(name -> IJ.log("Ext.CLIJ2_" + name))));
        COMMANDS.put("startTimeTracing", new Command("", given -> {
            TRACE.setLength(0);
            tracing = true;
        }));
        COMMANDS.put("stopTimeTracing", new Command("", given -> tracing = false));
        COMMANDS.put("getTimeTracing", new Command("T", given -> given.give(0, TRACE.toString())));
        COMMANDS.put("invalidateKernelCache", new Command("", given -> { })); // a changed kernel is always compiled
    }

    @Override
    public ExtensionDescriptor[] getExtensionFunctions() {
        List<ExtensionDescriptor> all = new ArrayList<>();
        for (String prefix : PREFIXES) {
            COMMANDS.forEach((name, command) -> all.add(
                    new ExtensionDescriptor(prefix + name, command.types(prefix.equals("CLIJ_")), this)));
        }
        return all.toArray(new ExtensionDescriptor[0]);
    }

    @Override
    public String handleExtension(String called, Object[] values) {
        String name = called.substring(called.indexOf('_') + 1);
        long start = System.nanoTime();
        try {
            synchronized (Engine.class) {
                LazyStack.releaseCollected();
                COMMANDS.get(name).body.accept(new Arguments(name, values));
                if (tracing) {
                    TRACE.append(name).append('\t').append((System.nanoTime() - start) / 1e6).append(" ms\n");
                }
            }
        } catch (Failure error) {
            stop(called, error);
        }
        return null;
    }

    /** ImageJ then shows the macro's line. */
    private static void stop(String doing, Throwable error) {
        String message = "voxmill, " + doing + ": " + error.getMessage();
        IJ.log(message);
        Interpreter.getInstance().abort(message);
    }

    private static void reportMemory() {
        IJ.log("voxmill has " + Store.IMAGES.size() + " images. Each takes memory only once it is computed.");
        Store.IMAGES.forEach((name, image) -> IJ.log("- " + name + ", " + image.bytes() / 1024 + " kB"));
    }

    private static JSONObject chosenDevice() {
        JSONObject all = Engine.devices();
        return all.getJSONArray("devices").getJSONObject(all.optInt("auto"));
    }

    private static void describeDevice(Arguments given) {
        JSONObject device = chosenDevice();
        given.give(0, device.getString("name"));
        given.give(1, device.optDouble("memory_bytes", 0));
        given.give(2, 1.2);
    }

    private static void listDevices(boolean onlyChosen) {
        JSONArray devices = onlyChosen ? new JSONArray().put(chosenDevice()) : Engine.devices().getJSONArray("devices");
        for (int i = 0; i < devices.length(); i++) {
            Results.table().incrementCounter();
            Results.table().addValue("GPUName", devices.getJSONObject(i).getString("name"));
            Results.table().addValue("Global_memory_in_bytes", devices.getJSONObject(i).optDouble("memory_bytes", 0));
            Results.table().addValue("OpenCL_version", 1.2);
        }
        Results.show();
    }
}

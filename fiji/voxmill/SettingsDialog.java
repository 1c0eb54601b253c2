package voxmill;

import ij.IJ;
import ij.Prefs;
import ij.gui.GenericDialog;
import ij.plugin.PlugIn;

/** The device and the budgets, which ImageJ remembers. */
public final class SettingsDialog implements PlugIn {
    private static final int FIELD_WIDTH = 24;

    @Override
    public void run(String argument) {
        GenericDialog dialog = new GenericDialog("voxmill Settings");
        dialog.addMessage("Leave a field empty for its default. Sizes are written as in 8G.");
        for (String name : Engine.SETTINGS) {
            dialog.addStringField(name, Prefs.get("voxmill." + name, ""), FIELD_WIDTH);
        }
        dialog.showDialog();
        try {
            for (int i = 0; i < Engine.SETTINGS.length && !dialog.wasCanceled(); i++) {
                String value = dialog.getNextString().trim();
                String given = value.isEmpty() ? null : value;
                synchronized (Engine.class) {
                    Engine.check(Engine.api().vxm_configure(Engine.context(), Engine.SETTINGS[i], given));
                }
                Prefs.set("voxmill." + Engine.SETTINGS[i], value);
            }
        } catch (Failure error) {
            IJ.error("voxmill", error.getMessage());
        }
    }
}

import ij.IJ;
import ij.gui.ProgressBar;
import java.awt.event.KeyEvent;

/** Presses Escape once a job has reported progress, for a macro that calls `watch`. */
public final class Escape {
    private Escape() {
    }

    public static void watch() throws ReflectiveOperationException {
        java.lang.reflect.Field shown = IJ.class.getDeclaredField("progressBar");
        shown.setAccessible(true);
        shown.set(null, new ProgressBar(1, 1) {
            @Override
            public void show(double progress, boolean inBatchMode) {
                if (progress > 0 && progress < 1) {
                    IJ.log("progress");
                    IJ.setKeyDown(KeyEvent.VK_ESCAPE);
                }
            }

            @Override
            public void show(double progress) {
                show(progress, false);
            }
        });
    }
}

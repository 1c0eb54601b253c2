package voxmill;

import ij.macro.MacroExtension;
import java.util.function.Consumer;

/** What a macro can call. */
final class Command {
    /** A letter for each argument: text, number, array, or in capitals an output; D is a destination. */
    final String signature;
    final Consumer<Arguments> body;

    Command(String signature, Consumer<Arguments> body) {
        this.signature = signature;
        this.body = body;
    }

    /** Under the first CLIJ, destinations are plain text. */
    int[] types(boolean asFirstClij) {
        return signature.chars().map(letter -> {
            boolean isOutput = Character.isUpperCase(letter) && !(asFirstClij && letter == 'D');
            int plain = "dt".indexOf(Character.toLowerCase(letter)) >= 0 ? MacroExtension.ARG_STRING
                    : Character.toLowerCase(letter) == 'n' ? MacroExtension.ARG_NUMBER : MacroExtension.ARG_ARRAY;
            return isOutput ? plain | MacroExtension.ARG_OUTPUT : plain;
        }).toArray();
    }
}

package voxmill;

/** The arguments of one call of a macro. An output arrives as an array of one, which ImageJ copies back. */
final class Arguments {
    private static int namesMade;

    private final String command;
    private final Object[] values;

    Arguments(String command, Object[] values) {
        this.command = command;
        this.values = values;
    }

    String text(int index) {
        return values[index] instanceof String[] ? ((String[]) values[index])[0] : (String) values[index];
    }

    double number(int index) {
        return (Double) values[index];
    }

    int integer(int index) {
        return (int) number(index);
    }

    float[] numbers(int index) {
        Object[] given = (Object[]) values[index];
        float[] numbers = new float[given.length];
        for (int i = 0; i < given.length; i++) {
            if (!(given[i] instanceof Double)) {
                throw new Failure("element " + i + " of the array is text");
            }
            numbers[i] = ((Double) given[i]).floatValue();
        }
        return numbers;
    }

    Volume image(int index) {
        return Store.get(text(index));
    }

    /** A variable that is not set gets a new name. */
    String destination(int index) {
        if (values[index] instanceof String[] && text(index).isEmpty()) {
            give(index, command + "_result" + ++namesMade);
        }
        return text(index);
    }

    void give(int index, Object value) {
        ((Object[]) values[index])[0] = value;
    }
}

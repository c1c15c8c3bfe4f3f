// Spends its time in main > outer > leaf.
public class Hot {
    static long leaf(long x) {
        for (int i = 0; i < 100000; i++) x = (x ^ (x >>> 29)) * 0x9E3779B97F4A7C15L + 1;
        return x;
    }

    static long outer(long x) {
        return leaf(x) + 1;
    }

    public static void main(String[] arguments) {
        long x = 1;
        for (long end = System.nanoTime() + 1500000000L; System.nanoTime() < end;) x = outer(x);
        System.out.println(ProcessHandle.current().pid() + " " + x);
    }
}

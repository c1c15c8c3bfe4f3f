import java.io.File;

// Warms up, and then spends its time in outer > middle > leaf on a thread named "warm", for as long
// as the file "hold" exists.
public class Hot {
    static long leaf(long x, int rounds) {
        for (int i = 0; i < rounds; i++) x = (x ^ (x >>> 29)) * 0x9E3779B97F4A7C15L + 1;
        return x;
    }

    static long middle(long x, int rounds) {
        return leaf(x, rounds) + 1;
    }

    static long outer(long x, int rounds) {
        return middle(x, rounds) + 1;
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int i = 0; i < 5000; i++) outer(i, 10);
        Thread warm = new Thread("warm") {
            public void run() {
                for (File hold = new File("hold"); hold.exists();) outer(1, 1000000);
            }
        };
        warm.start();
        warm.join();
    }
}

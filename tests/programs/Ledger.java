/** Does three times the work in left as in right. Usage: Ledger MODE SECONDS */
public class Ledger {
    static long sink = 1;

    static long post(long x) {
        x = (x ^ x >>> 7) * 31; x = (x ^ x >>> 9) * 37; x = (x ^ x >>> 11) * 41;
        return x;
    }

    static long audit(long x) {
        return (x ^ x >>> 13) * 43;
    }

    static long both(long x) {
        for (int i = 0; i < 1000; i++) {
            x = post(post(post(post(x))));
            x = audit(audit(audit(audit(x))));
        }
        return x;
    }

    static void spin(int rounds) {
        while (rounds-- > 0) sink = both(sink);
    }

    static void left() {
        spin(3 * 70); // left's call
    }

    static void right() {
        spin(70);
    }

    static void compress() {
        var deflater = new java.util.zip.Deflater();
        byte[] data = new byte[1 << 18];
        new java.util.Random().nextBytes(data);
        deflater.setInput(data);
        deflater.finish();
        deflater.deflate(new byte[1 << 19]);
        deflater.end();
    }

    static void resume() {
        Thread.yield();
        spin(200);
    }

    static void serve() {
        for (int i = 0; i < 100; i++) resume();
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("virtual")) {
            Runnable task = Ledger::serve;
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
            return;
        }
        long end = System.nanoTime() + (long) (1e9 * Double.parseDouble(arguments[1]));
        while (System.nanoTime() < end) {
            if (arguments[0].equals("native")) {
                compress();
            } else {
                left();
                right();
            }
        }
    }
}

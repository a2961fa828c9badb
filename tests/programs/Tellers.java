import java.util.concurrent.locks.ReentrantLock;

/** A thread waits for a monitor, and then for a ReentrantLock, which the main thread holds. */
public class Tellers {
    static final Object ledger = new Object();
    static final ReentrantLock records = new ReentrantLock();
    static int entries;

    static void book() {
        synchronized (ledger) {
            entries++;
        }
    }

    static void audit() {
        records.lock();
        records.unlock();
    }

    static Thread stall(Runnable task, Thread.State state) throws InterruptedException {
        Thread thread = new Thread(task);
        thread.start();
        while (thread.getState() != state) {
            Thread.sleep(10);
        }
        Thread.sleep(700);
        return thread;
    }

    public static void main(String[] arguments) throws InterruptedException {
        synchronized (ledger) {
            stall(Tellers::book, Thread.State.BLOCKED);
        }
        records.lock();
        Thread auditor = stall(Tellers::audit, Thread.State.WAITING);
        records.unlock();
        auditor.join();
    }
}

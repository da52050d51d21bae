/** Many threads that take turns in one method. Says "ready" once that has been run often. */
public class JitThreads {
    static volatile int sink;

    static int hotLeaf(int n) {
        int sum = n;
        for (int i = 0; i < n; i++) sum = sum * 31 + (sum >> 7);
        return sum;
    }

    static void work() {
        try {
            while (true) {
                sink = hotLeaf(1000000);
                Thread.sleep(100);
            }
        } catch (InterruptedException e) {
            return;
        }
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 20000; i++) sink = hotLeaf(100);
        for (int i = 0; i < 64; i++) new Thread(JitThreads::work, "worker-" + i).start();
        System.out.println("ready");
    }
}

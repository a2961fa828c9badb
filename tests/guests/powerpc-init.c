/* The first process of the PowerPC guest, for which Debian has no shell.
 * It runs each line from the console as a command, and then prints "@exit STATUS".
 *
 *   init wait        prints "@waiting", and ends at the next line of input
 *   init dump FILE   prints the file's bytes in hex */
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

static int dump(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) return perror(path), 1;
    for (int byte, count = 1; (byte = getc(file)) != EOF; count++)
        printf("%x%c", byte, count % 32 ? ' ' : '\n');
    puts("");
    return 0;
}

static int run(char *line) {
    char *words[64] = {strtok(line, " \n")};
    for (int count = 1; count < 63 && words[count - 1]; count++) words[count] = strtok(NULL, " \n");
    pid_t child = fork();
    if (child == 0) {
        execv(words[0], words);
        perror(words[0]);
        _exit(127);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) return 126;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv) {
    char line[1024];
    setlinebuf(stdout);
    if (argc == 3 && !strcmp(argv[1], "dump")) return dump(argv[2]);
    if (argc == 2 && !strcmp(argv[1], "wait")) return puts("@waiting"), getchar() == EOF;

    mount("proc", "/proc", "proc", 0, NULL);
    mount("sysfs", "/sys", "sysfs", 0, NULL);
    mount("devtmpfs", "/dev", "devtmpfs", 0, NULL);
    struct termios console;
    tcgetattr(0, &console);
    console.c_lflag &= ~ECHO;
    tcsetattr(0, TCSANOW, &console);
    puts("\n@ready");
    while (fgets(line, sizeof line, stdin)) printf("@exit %d\n", run(line));
    return 0;
}

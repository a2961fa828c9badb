/* Four tellers book 25 transfers each. More tellers would not make it faster. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { TELLERS = 4, TRANSFERS = 25 };

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static double balance;

/* Stands for a request to another service. */
static double fetch_rate(void) {
    usleep(10000);
    return 1.25;
}

static void book(double amount) {
    pthread_mutex_lock(&ledger_lock);
    balance += amount * fetch_rate();
    pthread_mutex_unlock(&ledger_lock);
}

static void *teller(void *unused) {
    for (int i = 0; i < TRANSFERS; i++) book(i);
    return unused;
}

int main(void) {
    pthread_t tellers[TELLERS];
    for (int i = 0; i < TELLERS; i++) pthread_create(&tellers[i], NULL, teller, NULL);
    for (int i = 0; i < TELLERS; i++) pthread_join(tellers[i], NULL);
    printf("%.2f\n", balance);
    return 0;
}

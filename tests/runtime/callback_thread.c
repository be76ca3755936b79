// Does as rocprofiler-sdk does: it has a thread from when it is loaded, starts another in every
// forked child, and waits for that thread to do its tasks.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t asked, answered;
static const char* path;
static int error;

static void* serve(void* unused) {
  for (;;) {
    sem_wait(&asked);
    int descriptor = open(path, O_RDONLY);
    error = descriptor < 0 ? errno : close(descriptor);
    sem_post(&answered);
  }
}

static void start_thread(void) {
  pthread_t thread;
  sem_init(&asked, 0, 0);
  sem_init(&answered, 0, 0);
  pthread_create(&thread, NULL, serve, NULL);
}

__attribute__((constructor)) static void initialize(void) {
  start_thread();
  pthread_atfork(NULL, NULL, start_thread);
}

int error_of_opening_on_thread(const char* file) {
  path = file;
  sem_post(&asked);
  sem_wait(&answered);
  return error;
}

// Forks as native code does, which is without the GIL. Gives the child's exit status.
int fork_and_wait(void) {
  int status;
  usleep(20000);
  pid_t pid = fork();
  if (pid == 0) _exit(0);
  waitpid(pid, &status, 0);
  return status;
}

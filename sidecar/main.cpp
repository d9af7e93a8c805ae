// The sidecar: a process that serves one client's engine calls on a Unix socket. docs/backends.md has its life cycle.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "connection.hpp"
#include "listener.hpp"
#include "start.hpp"

namespace isobit {
namespace {

constexpr int PULSE_MILLISECONDS = 250;

struct Arguments {
  u32 threads = greater(1u, std::thread::hardware_concurrency());
  int sharedMemory = -1;
};

Arguments parseArguments(int count, char** words) {
  Arguments arguments;
  for (int i = 1; i < count; i += 2) {
    const std::string flag = words[i];
    const int value = i + 1 < count ? atoi(words[i + 1]) : 0;
    if (flag == "--threads" && value >= 1 && value <= 256) {
      arguments.threads = value;
    } else if (flag == "--shared-memory" && value > STDERR_FILENO) {
      arguments.sharedMemory = value;
    } else {
      throw RequestError("isobit starts this program itself. Its flags are --threads N and --shared-memory FD");
    }
  }
  return arguments;
}

// Standard input closes when the parent ends, however it ends. Meanwhile a pulse on standard output tells the
// parent that a long call is still running.
[[noreturn]] void watchParent(const std::atomic<bool>& busy) {
  fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
  for (;;) {
    pollfd parent{STDIN_FILENO, POLLIN, 0};
    if (poll(&parent, 1, PULSE_MILLISECONDS) > 0) _exit(0);
    if (busy) [[maybe_unused]]
      const auto written = write(STDOUT_FILENO, ".", 1);
  }
}

int startAndAccept(u32 threads) {
  // A signal here would strand the socket's folder.
  sigset_t all, before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  int client;
  {
    const Listener listener;
    printf("isobit-sidecar %s %s\n", BUILD_ID, listener.path().c_str());
    fflush(stdout);
    // The parent may be busy for a while, and a card takes long to start.
    device::start(threads);
    client = listener.accept(STDIN_FILENO);
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
  return client;
}

void run(const Arguments& arguments) {
  // A terminal sends these to the whole process group, and they are the parent's to act on.
  for (const int ignored : {SIGINT, SIGHUP, SIGPIPE}) signal(ignored, SIG_IGN);
  const int client = startAndAccept(arguments.threads);
  if (client < 0) return;
  static std::atomic<bool> busy;
  std::thread([] { watchParent(busy); }).detach();
  serve(client, arguments.sharedMemory, busy);
}

}  // namespace
}  // namespace isobit

#ifdef __SANITIZE_ADDRESS__
extern "C" int __lsan_do_recoverable_leak_check();
#endif

int main(int count, char** words) {
  int status = 0;
  try {
    isobit::run(isobit::parseArguments(count, words));
  } catch (const std::exception& error) {
    fprintf(stderr, "%s\n", error.what());
    status = 1;
  }
#ifdef __SANITIZE_ADDRESS__
  status |= __lsan_do_recoverable_leak_check();
#endif
  // Threads are still waiting for work, so no destructors run.
  _exit(status);
}

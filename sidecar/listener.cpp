#include "listener.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <system_error>

namespace isobit {
namespace {

// mkdtemp gives mode 0700. A socket's path has about 100 bytes at most, so a long TMPDIR is passed over.
std::string makePrivateFolder() {
  const char* const parents[] = {getenv("TMPDIR"), getenv("XDG_RUNTIME_DIR"), "/tmp"};
  for (const char* parent : parents) {
    if (!parent || parent[0] != '/' || strchr(parent, '\n')) continue;
    std::string folder = std::string(parent) + "/isobit-XXXXXX";
    if (folder.size() + sizeof "/socket" <= sizeof sockaddr_un::sun_path && mkdtemp(folder.data())) return folder;
  }
  throw std::system_error(errno, std::generic_category(), "cannot make a folder for the socket");
}

bool isOwnUser(int connection) {
  ucred peer;
  socklen_t size = sizeof peer;
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

}  // namespace

Listener::Listener() : folder_(makePrivateFolder()), path_(folder_ + "/socket") {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path_.copy(address.sun_path, sizeof address.sun_path - 1);
  socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (socket_ >= 0 && bind(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 &&
      listen(socket_, 4) == 0)
    return;
  const int cause = errno;
  remove();
  throw std::system_error(cause, std::generic_category(), "cannot listen on " + path_);
}

void Listener::remove() {
  if (socket_ >= 0) close(socket_);
  unlink(path_.c_str());
  rmdir(folder_.c_str());
}

int Listener::accept(int lifeline) const {
  for (;;) {
    pollfd waiting[] = {{lifeline, POLLIN, 0}, {socket_, POLLIN, 0}};
    if (poll(waiting, 2, -1) < 0) continue;
    if (waiting[0].revents) return -1;
    const int connection = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC);
    if (connection < 0 && (errno == ECONNABORTED || errno == EINTR)) continue;
    if (connection < 0) throw std::system_error(errno, std::generic_category(), "cannot accept a connection");
    if (isOwnUser(connection)) return connection;
    close(connection);
  }
}

}  // namespace isobit

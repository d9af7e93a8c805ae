// A listening socket in a private folder, both removed with this object.
#pragma once

#include <string>

namespace isobit {

class Listener {
 public:
  Listener();
  Listener(const Listener&) = delete;
  ~Listener() { remove(); }

  const std::string& path() const { return path_; }
  // The first connection by this process's own user, or -1 once the descriptor `lifeline` is readable or closed.
  int accept(int lifeline) const;

 private:
  void remove();

  std::string folder_, path_;
  int socket_ = -1;
};

}  // namespace isobit

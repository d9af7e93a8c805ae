# The layers of kernels/: a file includes from its own top folder, from core/ and, if it is a field's, from crystal/.
/^#include "[a-z]+\// {
  split(FILENAME, path, "/")
  split($2, included, "[\"/]")
  own = path[2]
  used = included[2]
  if (used == own || used == "core" || used == "calls" || (used == "crystal" && own != "core")) next
  print FILENAME ":" FNR ": " own "/ may not include " used "/"
  failed = 1
}
END { exit failed }

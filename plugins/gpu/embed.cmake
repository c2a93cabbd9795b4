# Writes the OUTPUT of tenon_embed. Each folder in PATHS is the root of the files that follow it.
set(entries "")
foreach(path IN LISTS PATHS)
  if(IS_DIRECTORY ${path})
    set(root ${path})
    continue()
  endif()
  file(RELATIVE_PATH name ${root} ${path})
  file(READ ${path} text)
  string(APPEND entries "{\"${name}\"sv, R\"embedded(${text})embedded\"sv},\n")
endforeach()

file(WRITE ${OUTPUT} "// Written by embed.cmake.
#include \"backend/sources.hpp\"

using namespace std::string_view_literals;

namespace tenon::gpu {
std::span<const SourceFile> ${FUNCTION}() {
static constexpr SourceFile files[] = {
${entries}};
return files;
}
}
")

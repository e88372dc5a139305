# Writes OUTPUT, which lists each of FILES as {name, text} in C++.
set(text "")
foreach(file ${FILES})
  get_filename_component(name ${file} NAME)
  file(READ ${file} contents)
  string(APPEND text "{\"${name}\", R\"embedded(${contents})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${text}")

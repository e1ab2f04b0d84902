# Writes OUTPUT: the bytes of the files in INPUTS, then a NUL, as the items of a C initializer.
set(hex "")
foreach(input IN LISTS INPUTS)
    file(READ "${input}" part HEX)
    string(APPEND hex "${part}")
endforeach()
string(REGEX REPLACE "(..)" "'\\\\x\\1'," items "${hex}")
file(WRITE "${OUTPUT}" "${items}0\n")

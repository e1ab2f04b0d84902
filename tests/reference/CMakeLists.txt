add_executable(reference main.c manual.c records.c schema.c)
target_link_libraries(reference PRIVATE gateway)
add_test(NAME reference COMMAND reference --check WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})

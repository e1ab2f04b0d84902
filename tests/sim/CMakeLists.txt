# `simulate [SCENARIO] FIRST LAST` runs a range of seeds, and with one seed it prints the trace.
file(GLOB_RECURSE simulation_sources CONFIGURE_DEPENDS *.c)
add_executable(simulate ${simulation_sources})
target_include_directories(simulate PRIVATE .)
target_link_libraries(simulate PRIVATE thread)

add_test(NAME simulation_first_half COMMAND simulate single 1 1000)
add_test(NAME simulation_second_half COMMAND simulate single 1001 2000)
add_test(NAME simulation_of_families COMMAND simulate family 1 100)

# `simulate FIRST LAST` runs a range of seeds, and `simulate SEED` prints the trace of one.
file(GLOB simulation_sources CONFIGURE_DEPENDS *.c)
add_executable(simulate ${simulation_sources})
target_link_libraries(simulate PRIVATE thread)

add_test(NAME simulation_first_half COMMAND simulate 1 1000)
add_test(NAME simulation_second_half COMMAND simulate 1001 2000)

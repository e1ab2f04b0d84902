# `simulate [SCENARIO] FIRST LAST` runs a range of seeds, and with one seed it prints the trace.
#
# It links the library `thread` as it is. A module whose functions it defines, such as redis/shards,
# is left out of that by the linker, and a single function is intercepted with SIM_WRAP.
pkg_check_modules(LUA REQUIRED IMPORTED_TARGET lua5.1)
file(GLOB_RECURSE simulation_sources CONFIGURE_DEPENDS *.c)
add_executable(simulate ${simulation_sources})
target_include_directories(simulate PRIVATE .)
target_link_libraries(simulate PRIVATE thread PkgConfig::LUA)
embed(simulate simulated_redis.lua ${CMAKE_CURRENT_SOURCE_DIR}/world/redis.lua)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${simulation_sources})
foreach(source IN LISTS simulation_sources)
    file(STRINGS ${source} wraps REGEX "^SIM_WRAP")
    string(REGEX MATCHALL "[a-z_]+[a-z]" names "${wraps}")
    list(TRANSFORM names PREPEND "LINKER:--wrap=")
    target_link_options(simulate PRIVATE ${names})
endforeach()

add_test(NAME simulation_first_half COMMAND simulate single 1 300)
add_test(NAME simulation_second_half COMMAND simulate single 301 600)
add_test(NAME simulation_of_families COMMAND simulate family 1 150)

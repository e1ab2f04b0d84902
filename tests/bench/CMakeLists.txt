foreach(name source load bare_proxy)
    add_executable(bench_${name} ${name}.c)
    target_link_libraries(bench_${name} PRIVATE thread)
endforeach()

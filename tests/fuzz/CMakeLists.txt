if(NOT CMAKE_C_COMPILER_ID MATCHES Clang OR NOT GATEWAY_SANITIZE)
    message(FATAL_ERROR "GATEWAY_FUZZ needs -DCMAKE_C_COMPILER=clang and -DGATEWAY_SANITIZE=ON")
endif()

target_compile_options(thread PUBLIC -fsanitize=fuzzer-no-link)

cmake_minimum_required(VERSION 3.20)
project(agui-gateway VERSION 0.1.0 LANGUAGES C)

option(GATEWAY_STRICT "Treat warnings as errors" OFF)
option(GATEWAY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GATEWAY_TESTS "Build the unit tests" OFF)
option(GATEWAY_BENCH "Build the source and the load of the benchmark" OFF)
option(GATEWAY_FUZZ "Build the fuzz targets, which needs clang" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE GATEWAY_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(NOT CMAKE_BUILD_TYPE)
    # CMake's own optimised types would switch the assertions off.
    add_compile_options(-O2 -g)
endif()
if(GATEWAY_STRICT)
    add_compile_options(-Werror)
endif()
if(GATEWAY_SANITIZE)
    add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(THREAD_LIBRARIES REQUIRED IMPORTED_TARGET
                  libuv libcurl libcjson hiredis libpcre2-8 libutf8proc libzstd openssl)
pkg_check_modules(GATEWAY_LIBRARIES REQUIRED IMPORTED_TARGET libmicrohttpd yaml-0.1)
# pkg-config would link Jansson too, which has a json_copy() and a json_equal() of its own.
find_library(CJOSE_LIBRARY cjose REQUIRED)

# Lets a source of TARGET write: static const char text[] = {#include "embedded/NAME.inc"};
function(embed target name)
    set(output ${CMAKE_BINARY_DIR}/embedded/${name}.inc)
    add_custom_command(
        OUTPUT ${output}
        COMMAND ${CMAKE_COMMAND} "-DINPUTS=${ARGN}" -DOUTPUT=${output}
                -P ${CMAKE_SOURCE_DIR}/cmake/embed.cmake
        DEPENDS ${ARGN} ${CMAKE_SOURCE_DIR}/cmake/embed.cmake
        VERBATIM)
    target_sources(${target} PRIVATE ${output})
    target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_BINARY_DIR})
endfunction()

file(GLOB_RECURSE thread_sources CONFIGURE_DEPENDS thread/*.c)
add_library(thread STATIC ${thread_sources})
target_include_directories(thread PUBLIC thread)
target_link_libraries(thread PUBLIC PkgConfig::THREAD_LIBRARIES m)

set(lua ${CMAKE_SOURCE_DIR}/thread/log/lua)
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${lua} ${lua}/*.lua)
foreach(name IN LISTS scripts)
    # Redis defines a script's functions anew for each call, so frequent ones get only what they use.
    if(name MATCHES "^(activity|pair|renew|search|upload|usage.*)\\.lua$")
        set(parts "")
    elseif(name STREQUAL upgrade.lua)
        set(parts indexes)
    elseif(name STREQUAL read.lua)
        set(parts prelude)
    elseif(name MATCHES "^(claim|signal)\\.lua$")
        set(parts prelude lease)
    else()
        set(parts prelude lease indexes listing deletion)
    endif()
    list(TRANSFORM parts REPLACE "(.+)" "${lua}/shared/\\1.lua")
    embed(thread ${name} ${parts} ${lua}/${name})
endforeach()

file(GLOB_RECURSE gateway_sources CONFIGURE_DEPENDS gateway/*.c)
list(FILTER gateway_sources EXCLUDE REGEX "/gateway/main\\.c$")
add_library(gateway STATIC ${gateway_sources})
target_include_directories(gateway PUBLIC .)
target_link_libraries(gateway PUBLIC thread PkgConfig::GATEWAY_LIBRARIES ${CJOSE_LIBRARY})
file(GLOB assets CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}/gateway/console gateway/console/*)
foreach(name IN LISTS assets)
    embed(gateway ${name} ${CMAKE_SOURCE_DIR}/gateway/console/${name})
endforeach()
embed(gateway demo.yaml ${CMAKE_SOURCE_DIR}/examples/demo.yaml)

add_executable(agui-gateway gateway/main.c)
target_link_libraries(agui-gateway PRIVATE gateway)

if(GATEWAY_TESTS)
    enable_testing()
    add_subdirectory(tests/reference)
    add_subdirectory(tests/unit)
    add_subdirectory(tests/sim)
endif()

if(GATEWAY_BENCH OR GATEWAY_TESTS)
    add_subdirectory(tests/bench)
endif()

if(GATEWAY_FUZZ)
    enable_testing()
    add_subdirectory(tests/fuzz)
endif()

include(cmake/package.cmake)

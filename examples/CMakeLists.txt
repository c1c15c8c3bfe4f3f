# Against an installed Sonde:
#     cmake -S examples -B examples/build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build examples/build
cmake_minimum_required(VERSION 3.16)
project(sonde_examples LANGUAGES C CXX)

find_package(sonde REQUIRED)
find_package(Threads REQUIRED)

add_executable(primes primes.c)
target_link_libraries(primes PRIVATE sonde::sonde)

add_executable(server server.cpp)
target_compile_features(server PRIVATE cxx_std_17)
target_link_libraries(server PRIVATE sonde::static Threads::Threads)

add_executable(collatz collatz.cpp)
set_target_properties(collatz PROPERTIES ENABLE_EXPORTS ON)
target_compile_options(collatz PRIVATE -O1 -fno-omit-frame-pointer)
target_link_libraries(collatz PRIVATE sonde::perf Threads::Threads ${CMAKE_DL_LIBS})

add_executable(count count.cpp)
target_link_libraries(count PRIVATE sonde::perf)

if(TARGET sonde::push)
    add_executable(pushing pushing.c)
    target_link_libraries(pushing PRIVATE sonde::sonde sonde::push)
endif()

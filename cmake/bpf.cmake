# Compiles the BPF programs for the target's CPU, and embeds the result in TARGET as sampler.inc.
function(sonde_embed_bpf target)
    set(folder ${PROJECT_SOURCE_DIR}/src/engines/bpf/kernel)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*)
    list(APPEND sources ${PROJECT_SOURCE_DIR}/src/runtimes/plan_step.h)
    # Clang knows no system headers for BPF, so it gets those of the C++ compiler.
    list(TRANSFORM CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -idirafter OUTPUT_VARIABLE headers)
    set(script ${PROJECT_SOURCE_DIR}/cmake/embed_file.cmake)
    add_custom_command(OUTPUT sampler.inc VERBATIM COMMENT "Compiling the BPF programs"
        COMMAND ${SONDE_BPF_CLANG} --target=bpfel -mcpu=v3 -O2 -g -Wall -Werror
                -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=.
                -DSONDE_TARGET_${CMAKE_SYSTEM_PROCESSOR} ${headers} -idirafter${SONDE_BPF_INCLUDE}
                -I${PROJECT_SOURCE_DIR}/src -c ${folder}/sampler.bpf.c -o sampler.bpf.o
        COMMAND ${CMAKE_COMMAND} -DINPUT=sampler.bpf.o -DOUTPUT=sampler.inc -P ${script}
        DEPENDS ${sources} ${script})
    add_custom_target(sonde_bpf_programs DEPENDS sampler.inc)
    add_dependencies(${target} sonde_bpf_programs)
    target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
    target_include_directories(${target} SYSTEM PRIVATE ${SONDE_BPF_INCLUDE})
endfunction()

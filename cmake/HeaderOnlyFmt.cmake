# fmt from its headers alone, where its library cannot be linked.
add_library(fmt::fmt INTERFACE IMPORTED GLOBAL)
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
target_compile_options(fmt::fmt INTERFACE "SHELL:-include fmt/format.h")

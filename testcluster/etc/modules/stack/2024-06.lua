whatis("Stand-in for stack/2024-06: it sets a marker and provides no software")
setenv("STACK_LOADED", "2024-06")

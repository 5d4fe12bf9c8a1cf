whatis("Stand-in for gcc/12.2.0: it sets a marker and provides no software")
setenv("GCC_LOADED", "12.2.0")

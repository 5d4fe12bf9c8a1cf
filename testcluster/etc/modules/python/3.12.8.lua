whatis("Stand-in for python/3.12.8: it sets a marker and provides no software")
setenv("PYTHON_LOADED", "3.12.8")

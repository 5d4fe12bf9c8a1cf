whatis("Stand-in for cuda/12.4.1: it sets a marker and provides no software")
setenv("CUDA_LOADED", "12.4.1")

whatis("Stand-in for the site's proxy module: it sets a marker and no proxy")
setenv("ETH_PROXY_LOADED", "1")

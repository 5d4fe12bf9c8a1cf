from app.clusters.pages import connecting, managing

# In this order, so that /clusters/new is no cluster's name.
routers = [managing.router, connecting.router]

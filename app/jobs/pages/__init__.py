from app.jobs.pages import acting, job, lists, logs

routers = [lists.router, job.router, acting.router, logs.router]
streams = logs.streams

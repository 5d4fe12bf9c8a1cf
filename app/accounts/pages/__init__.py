from app.accounts.pages import audit, entry, own_account, people, sso

public = [entry.router, sso.router]
routers = [own_account.router, people.router, audit.router]

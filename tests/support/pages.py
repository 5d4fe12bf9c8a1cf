"""Using a page as a person does: by the words on it."""


def click(page, name):
    button = page.get_by_role("button", name=name, exact=True)
    button.or_(page.get_by_role("main").get_by_role("link", name=name, exact=True)).click()


def fill(page, values):
    for label, value in values.items():
        page.get_by_label(label, exact=True).fill(value)

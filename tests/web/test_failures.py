def test_a_mistyped_address_is_not_found_but_the_api_names_the_field(alice):
    assert alice.pages.get("/jobs/abc").status_code == 404
    assert alice.api.get("/jobs/abc").json()["field"] == "job_id"


def test_a_link_that_fails_leads_back_to_its_page(on_box, box):
    box.go_down()
    came_from = {"Referer": f"{on_box.portal.url}/files/box"}

    failed = on_box.pages.get("/files/box/edit?path=notes.txt", headers=came_from)

    assert 'href="/files/box">Go back' in failed.text

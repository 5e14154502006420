import re


def test_the_page_loads_only_files_that_the_service_has(client):
    page = client.get("/docs").text
    assert "//" not in re.sub(r"<!--.*?-->", "", page) and '"validatorUrl": null' in page
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert [client.get(f"/{link}").status_code for link in links] == [200] * 3
    assert client.get("/docs/absent.js").json()["status"] == 404

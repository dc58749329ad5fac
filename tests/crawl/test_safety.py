"""The news spider's safe defaults."""

import gzip
import ssl

import trustme

from tests.support.web import Answer, front_page, in_turn, redirect, story_page


def test_nothing_listens_and_nothing_is_asked_outside_the_budget(lab):
    site = lab.site(3, name="www.paper.test")
    headers = {"Set-Cookie": "id=1; Domain=paper.test"}
    refresh = '<meta http-equiv="refresh" content="0; url=/refreshed">'
    site.pages["/"] = Answer(body=refresh + front_page(site.listed), headers=headers)
    site.pages["/news/1"] = redirect("file:///etc/hostname")
    site.pages["/news/2"] = redirect(f"ftp://{site.name}/story")
    eager = ["-sROBOTSTXT_OBEY=True", "-sRETRY_TIMES=5"]
    crawl = lab.crawl(site, args=eager).until("New on").stop()

    # urllib3 binds ::1 when it is imported, to see whether IPv6 works, and never listens.
    assert lab.network("bind") <= {"::1"}
    assert lab.network("lookup") == {"www.paper.test"}
    assert lab.network("connect") == set(lab.dns["www.paper.test"])
    assert f"'freshcast/requests': {len(site.hits)}," in crawl.log
    assert set(site.paths) == {"/robots.txt", "/", *site.listed}
    assert crawl.log.count("not HTTP(S)") == 2
    assert [v["site"] for v in lab.exported()] == [f"paper.test:{site.port}"]


def test_certificates_must_be_trusted_and_for_the_right_name(lab):
    trusted, unknown = trustme.CA(), trustme.CA()
    trusted.cert_pem.write_to_path(lab.folder / "trusted.pem")

    def site(name, authority, certified):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(certified).configure_cert(context)
        return lab.site(1, name=name, tls=context)

    good = site("good.test", trusted, "good.test")
    bad = [site("other.test", trusted, "good.test"), site("forged.test", unknown, "forged.test")]
    env = {"SSL_CERT_FILE": str(lab.folder / "trusted.pem")}
    # Bare domains, which mean HTTPS.
    crawl = lab.crawl(*(one.name for one in (good, *bad)), env=env).until("New on")
    for one in bad:
        crawl.until(f"{one.origin}/robots.txt is unreachable (its TLS certificate")
    crawl.stop()
    assert [one.hits for one in bad] == [[], []]


def test_responses_are_capped_at_ten_megabytes_after_decompression(lab):
    site = lab.site(3)

    def padded(megabytes):
        return story_page(megabytes, head=f"<!--{' ' * 1_000_000}-->" * megabytes).encode()

    zipped = {"Content-Encoding": "gzip"}
    site.pages["/news/1"] = padded(11)
    site.pages["/news/2"] = Answer(body=gzip.compress(padded(11)), headers=zipped)
    site.pages["/news/3"] = Answer(body=gzip.compress(padded(9)), headers=zipped)
    lab.crawl(site, MIN_INTERVAL="1min").until("New on").stop()
    assert site.stories_asked == site.listed
    assert [version["url"] for version in lab.exported()] == [f"{site.origin}/news/3"]


def test_a_request_that_hangs_times_out_and_is_tried_again(lab):
    site = lab.site(1)
    site.pages["/news/1"] = in_turn(Answer(delay_s=300), story_page(1))
    crawl = lab.crawl(site, args=["-sDOWNLOAD_TIMEOUT=1"]).until("New on").stop()
    assert "timed out" in crawl.log


def test_a_public_site_cannot_lead_to_a_private_address_but_a_named_one_may_be_private(lab):
    public = lab.site(1, name="paper.test", public=True)
    secret = lab.site(1, name="secret.test")
    lab.dns["internal.paper.test"] = ["127.0.0.99"]
    # Public when it is checked, and private if it were looked up again to connect.
    lab.dns["rebound.paper.test"] = [*lab.dns["paper.test"], "127.0.0.99"]
    public.pages["/news/redirected"] = redirect(f"http://internal.paper.test:{public.port}/news/1")
    public.listed += [
        f"http://internal.paper.test:{public.port}/news/1",
        f"http://rebound.paper.test:{public.port}/news/1",
        "/news/redirected",
    ]
    moved, by_number, by_robots = (lab.site(public=True) for _ in range(3))
    moved.pages["/"] = redirect(secret.url)
    by_number.pages["/"] = redirect(f"http://{lab.dns['secret.test'][0]}:{secret.port}/")
    by_robots.pages["/robots.txt"] = redirect(f"{secret.origin}/robots.txt")
    intranet = lab.site(1, name="intranet.test")

    crawl = lab.crawl(public, moved, by_number, by_robots, intranet)
    refusals = [f"Cannot poll {site.url}" for site in (moved, by_number, by_robots)]
    for refusal in (*refusals, "/news/redirected: ", f"{public.listed[1]}: "):
        crawl.until(refusal)
    crawl.until(lambda: crawl.log.count("New on") == 3).stop()

    assert crawl.log.count("a private address") >= 5
    private = {address for address in lab.network("connect") if not address.startswith("127.1.")}
    assert private == set(lab.dns["intranet.test"])

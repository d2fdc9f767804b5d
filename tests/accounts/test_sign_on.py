"""Single sign-on against a real OpenID Connect provider on loopback, and logging in through a real TLS proxy."""

import re
import ssl
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from operator import attrgetter

import httpx
import pytest
import trustme
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from django.contrib.auth.models import User
from django.test import Client
from oidc_provider_mock import run_server_in_thread
from oidc_provider_mock._app import OpenIDCode

from tests.accounts.test_administration import log_in
from tests.accounts.test_logins import GOOD, MEMBERS, link_in, member
from tests.live import free_port

pytestmark = pytest.mark.once


def _fit_to_authlib(patch):
    """The provider's last release for Python 3.11 was written for an older server side of authlib."""
    for name in ("redirect_uri", "data"):
        patch.setattr(FlaskOAuth2Request, name, property(attrgetter(f"payload.{name}")), raising=False)
    patch.setattr(OpenIDCode, "resolve_client_private_key", lambda self, _: self.get_jwt_config(None)["key"])
    patch.setattr(OpenIDCode, "get_client_claims", lambda self, _: {"iss": self.get_jwt_config(None)["iss"]})


@pytest.fixture(scope="module")
def provider():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # For the provider, which is on plain HTTP.
        _fit_to_authlib(patch)
        with run_server_in_thread(require_nonce=True) as server:
            yield f"http://localhost:{server.server_port}"


@pytest.fixture
def sign_on(provider, settings, project):
    """`sign_on(subject, **claims)` goes to the provider and back, and gives the last page."""
    settings.OIDC_ISSUER, settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = provider, "lens", "secret"

    def sign_on(subject, start="/login/sso", client=None, returns_in=None, action=None, **claims):
        client = client or Client()
        httpx.put(f"{provider}/users/{subject}", json=claims).raise_for_status()
        there = client.get(start).url
        assert "code_challenge=" in there
        back = httpx.post(there, data={"action": action} if action else {"sub": subject}).headers["Location"]
        return (returns_in or client).get(back, follow=True)

    return sign_on


def test_a_verified_address_opens_its_account_which_then_follows_the_subject(project, sign_on):
    member(project, "Sam@example.test")
    page = sign_on("s1", "/login/sso?next=/p/shop/traces", email="sam@example.test", email_verified=True)
    assert (page.request["PATH_INFO"], page.wsgi_request.user.username) == ("/p/shop/traces", "Sam@example.test")
    assert log_in("sam@example.test", GOOD) == 200
    renamed = sign_on("s1", "/login/sso?next=//elsewhere.example.test", email="renamed@example.test")
    assert (renamed.redirect_chain[0][0], renamed.wsgi_request.user.username) == ("/", "Sam@example.test")
    assert "belongs to another account" in sign_on("s2", email="sam@example.test", email_verified=True).text


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ({"email": "sam@example.test"}, "not verified"),
        ({"email": "sam@example.test", "email_verified": False}, "not verified"),
        ({"email": "kim", "email_verified": True}, "not verified"),
        ({"email": "new@example.test", "email_verified": True}, "has no account here"),
        ({"action": "deny"}, "refused"),
        ({"email": "sam@example.test", "email_verified": True, "returns_in": Client()}, "refused"),
        ({"start": "/login/sso?invited=MQ"}, "has expired"),
    ],
)
def test_anybody_else_is_told_why_not(project, sign_on, how, said):
    member(project, "sam@example.test"), member(project, "kim")
    page = sign_on("s3", **how)
    assert (said in page.text, page.wsgi_request.user.is_authenticated, User.objects.count()) == (True, False, 2)


def test_an_invitation_joins_any_identity_to_its_account_once(signed_in, sign_on):
    link, browser = link_in(signed_in().post(MEMBERS, {"username": "kim", "role": "viewer"})), Client()
    start = re.search(r'href="(/login/sso[^"]+)', browser.get(link, follow=True).text)[1]
    assert sign_on("s4", start, browser).wsgi_request.user.username == "kim"
    assert sign_on("s4").wsgi_request.user.username == "kim"
    assert "has been used" in Client().get(link).text


def test_a_provider_that_is_down_or_not_set_up(client, settings, db):
    assert (client.get("/login/sso").status_code, "sign-on" in client.get("/login").text) == (404, False)
    settings.OIDC_ISSUER, settings.OIDC_CLIENT_ID = f"http://127.0.0.1:{free_port()}", "lens"
    assert "does not answer" in client.get("/login/sso", follow=True).text


@contextmanager
def tls_proxy(port, upstream, authority):
    """Like nginx's plainest `proxy_pass`, it does not even pass the host on."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            behind = HTTPConnection("127.0.0.1", upstream)
            behind.request(self.command, self.path, body, headers | {"X-Forwarded-Proto": "https"})
            with behind.getresponse() as reply:
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    if name.lower() not in ("transfer-encoding", "connection"):
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.read())
            behind.close()

        do_GET = do_POST = forward

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", port), Forward) as proxy:
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield
        proxy.shutdown()


def test_behind_a_tls_proxy_passwords_links_and_sign_on_all_work(running_server, provider):
    port, authority, trust = free_port(), trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    public = f"https://127.0.0.1:{port}"
    env = {"TRACELENS_URL": public, "TRACELENS_OIDC_ISSUER": provider, "AUTHLIB_INSECURE_TRANSPORT": ""}
    env |= {"TRACELENS_OIDC_CLIENT_ID": "lens", "TRACELENS_OIDC_CLIENT_SECRET": "secret"}
    with (
        running_server(env=env) as server,
        tls_proxy(port, server.port, authority),
        httpx.Client(base_url=public, verify=trust, follow_redirects=True, timeout=120) as browser,
    ):

        def submit(address, origin=public, **fields):
            form = browser.get(address)
            token = re.search(r'csrfmiddlewaretoken" value="(\w+)', form.text)[1]
            return browser.post(form.url, data=fields | {"csrfmiddlewaretoken": token}, headers={"Origin": origin})

        password = server.run("reset-password", "Admin").stdout.strip()
        assert submit("/", "https://elsewhere.example.test", username="admin", password=password).status_code == 403
        assert submit("/", username="admin", password=server.password).url.path == "/login"
        assert submit("/", username="admin", password=password).url == f"{public}/p/default/failures"
        assert {cookie.secure for cookie in browser.cookies.jar} == {True}
        link = link_in(submit("/p/default/settings/members", username="kim", role="viewer"))
        submit("/p/default/settings/members", username="sam@example.test", role="reviewer")

        browser.cookies.clear()
        assert link.startswith(public)
        assert "Viewer of default" in submit(link, new_password1=GOOD, new_password2=GOOD).text

        browser.cookies.clear()
        httpx.put(f"{provider}/users/s5", json={"email": "sam@example.test", "email_verified": True})
        assert "Reviewer of default" in browser.post(browser.get("/login/sso").url, data={"sub": "s5"}).text

import base64
import json
import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracelens_client import wire
from tracelens_client.redact import PERSONAL, Redactor

RANDOM = "Zx81kQm4Tn7Lb2Vc9Rd5Hs3Jw6YfPa0Ge8Ui"
KEYS = {
    "openai_key": "sk-proj-" + RANDOM,
    "anthropic_key": "sk-ant-api03-" + RANDOM,
    "tracelens_key": "tl_" + "0a1b" * 12,
    "langsmith_key": "lsv2_pt_" + RANDOM,
    "langfuse_key": "sk-lf-0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f",
    "aws_key": "AKIA" + RANDOM.upper()[:16],
    "google_key": "AIza" + RANDOM[:35],
    "github_token": "ghp_" + RANDOM,
    "slack_token": "xoxb-1234-" + RANDOM,
    "stripe_key": "sk_live_" + RANDOM,
    "provider_key": "hf_" + RANDOM,
    "jwt": f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
    "private_key": f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n{RANDOM}==\n-----END RSA PRIVATE KEY-----",
}
secrets, everything = Redactor(), Redactor(PERSONAL)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def masked(value, redactor=secrets):
    return json.loads(redactor.json(msgspec.json.encode(value)))


@pytest.mark.parametrize("rule", KEYS)
@pytest.mark.parametrize("around", ["{}", "first line\n{}\nnext", "https://api.test/v1?x={}&y=1", "键是{}。", "('{}')"])
def test_a_key_is_masked_wherever_it_stands(rule, around):
    text, clean = around.format(KEYS[rule]), around.format(f"[REDACTED:{rule}]")
    assert secrets.text(text) == clean
    assert masked({"a": [text], text: 1}) == {"a": [clean], clean: 1}
    assert json.loads(masked(json.dumps({"nested": text}))) == {"nested": clean}


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("postgres://app:s3cr@t@db:5432/shop", "s3cr"),
        ("GET /v1?api_key=plainword&page=2", "plainword"),
        (f"https://maps.test/?key={RANDOM}", RANDOM),
        ("Authorization: Basic dXNlcjpwYXNz", "dXNlcjpwYXNz"),
        (f"curl -H 'x: Bearer {RANDOM}'", RANDOM),
        ("Client(api_key='plain word')", "plain word"),
        ("{'password': 'open sesame'}", "sesame"),
        ('os.environ["DB_PASSWORD"] = "letmein"', "letmein"),
        ("export AWS_SECRET_ACCESS_KEY=abc/def+ghi", "def"),
        ("Server=db;Uid=sa;Pwd=letmein;", "letmein"),
        ("my password is hunter2", "hunter2"),
        ("x-api-key: abc123def", "abc123def"),
        *((prefix + RANDOM, RANDOM) for prefix in ("nvapi-", "pcsk_", "shpat_", "hvs.", "ls__", "Authorization: ")),
        *((f"export {name}={RANDOM}", RANDOM) for name in ("AZURE_OPENAI_KEY", "DB_PASS", "bot_token")),
        (f"https://api.telegram.test/bot123456789:AA{RANDOM}/getMe", RANDOM),
        (f"https://discord.com/api/webhooks/123/{RANDOM}", RANDOM),
        (f"git clone https://{RANDOM}@git.test/shop", RANDOM),
        (f"https://weather.test/?q=Oslo&appid={RANDOM}", RANDOM),
        (f"/login?next=%2F%3Fapi_key%3D{RANDOM}", RANDOM),
        ("curl -u ann:hunter2 https://shop.test", "hunter2"),
        ("mysql --password hunter2 shop", "hunter2"),
        ("<password>letmein</password>", "letmein"),
        (f"Headers([(b'x-api-key', b'{RANDOM}')])", RANDOM),
        ("Cookie: a=1; session=opaque", "opaque"),
        (f"get(url, cookies={{'theme': 'dark', 'a': 'x1y2z3w4', 'sid': '{RANDOM}'}})", RANDOM),
        (f"<RequestsCookieJar[<Cookie sid={RANDOM} for shop.test/>]>", RANDOM),
        (f"[Cookie(version=0, name='sid', value='{RANDOM}', port=None)]", RANDOM),
        (f"/cart;JSESSIONID={RANDOM}", RANDOM),
        (f"add_header('Basic {encoded('ann:hunter2')}')", encoded("ann:hunter2")),
        (f"OTEL_HEADERS=Authorization=Basic%20{encoded('ann:pw')}", encoded("ann:pw")),
        (f"//npm.test/:_auth={encoded('ann:hunter2')}", encoded("ann:hunter2")),
        *(
            (f"data: {encoded(key)}", encoded(key)[20:40])
            for key in (
                *(KEYS[rule] for rule in ("openai_key", "anthropic_key", "github_token")),
                KEYS["private_key"] * 20,
                json.dumps({"type": "service_account", "private_key": KEYS["private_key"]}, indent=2),
            )
        ),
        *(
            (f"use {key}.", key[-12:])
            for key in (
                f"re_{RANDOM[:8]}_{RANDOM[:24]}",
                f"pa-{RANDOM}-{RANDOM[:6]}",
                f"as-{RANDOM[:22]}",
                "fc-" + "0a1b" * 8,
                "sk_" + "0a1b" * 12,
            )
        ),
        (json.dumps({"body": json.dumps({"password": 'quo"te tail'})}), "tail"),
        (f"-----BEGIN PRIVATE KEY-----\n{RANDOM}", RANDOM),
    ],
)
def test_a_secret_is_known_by_its_surroundings(text, secret):
    assert secret not in secrets.text(text)
    assert masked([text]) == [secrets.text(text)]


@pytest.mark.parametrize(
    "key",
    ["api_key", "apiKey", "X-API-Key", "password", "db_password", "client_secret", "Authorization", "access_token"],
)
@pytest.mark.parametrize("value", ["x", "two words", '"quoted"', "a\\", "\nline", "芝麻开门"])
def test_a_value_under_a_secret_name_is_masked(key, value):
    assert masked({"config": {key: value}})["config"][key].startswith("[REDACTED:")
    assert masked({key: [value]})[key][0].startswith("[REDACTED:")


@pytest.mark.parametrize(
    "value",
    [
        {"http.request.header.authorization": ["Basic " + RANDOM]},
        {"headers": [["Authorization", "Basic " + RANDOM]]},
        {"headers": [["x-api-key", RANDOM]]},
        {"env": [{"name": "API_KEY", "value": RANDOM}]},
        {"OPENAI_KEY": RANDOM},
        {"bot_token": RANDOM},
        {"cookies": {"theme": "dark", "sid": RANDOM}},
        {"cookies": f"theme=dark; sid={RANDOM}"},
        {"state": {"cookies": [{"name": "a", "value": "1"}, {"name": "sid", "value": RANDOM, "path": "/"}]}},
        {"csrftoken": RANDOM},
        {"credentials": RANDOM},
    ],
)
def test_a_header_or_variable_is_masked_in_every_shape(value):
    assert RANDOM not in str(masked(value))
    assert RANDOM not in masked(json.dumps(value))


def test_only_the_secrets_in_a_cookie_jar_or_a_docker_config_are_masked():
    def config(cookie, login):
        return {"cookies": {"theme": "dark", "sid": cookie}, "auths": {"registry.test": {"auth": login}}}

    sent, clean = config(RANDOM, encoded("ann:pw")), config("[REDACTED:cookie]", "[REDACTED:authorization]")
    assert masked(sent) == json.loads(masked(json.dumps(sent))) == masked(clean) == clean


@pytest.mark.parametrize(
    "value",
    [
        "docker run -u 1000:1000 app --password-stdin --token TOKEN secret_ingredient_of_the_2_recipes",
        {"required": ["password", "second_factor_code_2"], "SORT_KEY": "created_at_descending", "credentials": "same"},
        "Forgot your password? Reset the password: click the link. The password is case-sensitive.",
        "A cookie: flour, butter. The secret: patience. The bearer of good news.",
        "client = OpenAI(api_key=api_key, password=None, secret=os.environ['X'], token=self.token)",
        "Use sk-learn-compatible-estimators-everywhere, and task-1234567890123456789012.",
        "Set api_key=${OPENAI_KEY} or password=<your password> or api_key=YOUR_API_KEY",
        "https://example.test:8080/a?key=title&user=me@example.test",
        {"max_tokens": 5, "author": "Ann", "token": "Hello", "next_page_token": RANDOM, "cookie": "oat", "key": "k"},
        {"password": None, "api_key": "", "secret": True, "properties": {"password": {"type": "string"}}},
        {"prior_authorization": "required", "secretary": "Bo", "password_hint": "a pet"},
        {
            "cookies": {"theme": "dark", "locale": "en-GB", "flour": "200g plain"},
            "auth": "required",
            "basic": "x1y2z3w4",
        },
        {"cookies": [{"name": "_ga_X1Y2Z3W4", "value": "1", "domain": "shop24.example.test"}]},
        "Basic arithmetic, basic Java2Script, Visual Basic 6.0, BASIC PROGRAMS, auth: Kerberos5",
        f"re_{RANDOM[:24]} fc_{'0a1b' * 12} as-ReadOnlyConnectionPool pa-{'long-name-' * 4}no2 sk_{'a' * 5}",
        [encoded(f"-----BEGIN CERTIFICATE-----\n{RANDOM}"), encoded("some text: with a colon")],
    ],
)
def test_words_are_not_secrets(value):
    sent = msgspec.json.encode(value)
    assert secrets.json(sent) is sent


@pytest.mark.parametrize(
    ("rule", "found", "lookalike"),
    [
        ("email", "ann.lee+x@mail.example.org", "ann@home"),
        ("card", "4111 1111 1111 1111", "4111 1111 1111 1112"),
        ("iban", "DE89 3704 0044 0532 0130 00", "DE88 3704 0044 0532 0130 00"),
        ("ssn", "123-45-6789", "2026-12-01"),
        ("phone", "+44 20 7946 0958", "1234567890"),
        ("phone", "(415) 555-0132", "3.14159265358"),
        ("ip", "192.0.2.17", "999.0.2.17"),
        ("ip", "2001:db8::8a2e:7334", "12:30:45"),
    ],
)
def test_personal_data_is_masked_only_on_request(rule, found, lookalike):
    assert masked(f"see\n{found}, not {lookalike}", everything) == f"see\n[REDACTED:{rule}], not {lookalike}"
    assert secrets.text(found) == found


@pytest.mark.parametrize("by_chance", ["/AIza", "-sk-", "_hf_"])
def test_base64_data_is_not_cut_where_it_happens_to_look_like_a_key(by_chance):
    image = f"data:image/png;base64,{RANDOM * 20}{by_chance}{RANDOM * 20}"
    assert masked([image, f"{image} {KEYS['google_key']}"]) == [image, f"{image} [REDACTED:google_key]"]


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_a_secret_is_found_anywhere_in_base64_of_text(before):
    body, harmless = (f"{before} HOST=db\n{line}\nPORT=1\n" * 3 for line in ("DB_PASSWORD=tiger", "password reset"))
    assert masked(body.encode()) == "[REDACTED:encoded_key]"
    assert secrets.text(base64.encodebytes(body.encode()).decode()).startswith("[REDACTED:encoded_key]\n")
    assert masked(harmless.encode()) == encoded(harmless)


def test_an_unmistakable_key_needs_no_space_before_it():
    assert secrets.text("x" * 2000 + KEYS["openai_key"]) == "x" * 2000 + "[REDACTED:openai_key]"


def test_numbers_and_both_values_of_masked_keys_survive():
    value = {"sk-" + RANDOM: 2**64 + 1, "sk-x" + RANDOM: 0.1, "card": 4111111111111112}
    assert list(masked(value, everything).values()) == list(value.values())


def test_a_secret_behind_needless_escapes_is_found():
    assert secrets.json(b'["\\u0073k-' + RANDOM.encode() + b'"]') == b'["[REDACTED:openai_key]"]'


def test_a_custom_rule_sees_plain_text():
    redactor = Redactor(custom={"ticket": r'^T-\d+ "\w+"$'})
    assert masked({"a": 'T-17 "urgent"'}, redactor) == {"a": "[REDACTED:ticket]"}


def test_the_broadest_rule_leaves_a_span_valid():
    span = b'{"trace_id":"t1","span_id":"s1","status":"error","start_time":"2026-01-01T00:00:00Z","name":"n",'
    span += b'"error":{"message":"m"},"usage":{"input_tokens":3},"inputs_from":["s0"]}'
    result = msgspec.json.decode(Redactor(custom={"all": "."}).json(span), type=wire.Span)
    assert (result.span_id, result.inputs_from, result.usage.input_tokens) == ("s1", ["s0"], 3)
    assert result.error.message == result.name == "[REDACTED:all]"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"personal": ["name"]}, "Choose from: email"),
        ({"custom": {"x": "(?<=a)b"}}, "not valid RE2"),
        ({"custom": {"x": "a*"}}, "matches empty text"),
        ({"custom": {'a"]': "a"}}, "rule name"),
    ],
)
def test_a_bad_rule_says_why(options, message):
    with pytest.raises(ValueError, match=message):
        Redactor(**options)


pieces = st.sampled_from(
    [*KEYS.values(), "password", "=", ": ", '"', "\\", "\n", "'", "a@b.org", "Bearer ", "x1y2z3w4"]
)
texts = st.lists(pieces | st.text(max_size=3), max_size=8).map("".join)


@given(texts)
def test_masking_is_idempotent_and_the_same_for_text_and_json(text):
    once = everything.text(text)
    assert everything.text(once) == once
    assert masked([text], everything) == [once]


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
def test_a_large_image_is_left_whole_and_a_secret_after_it_is_not(encode):
    for seed in range(8):
        said = f"The token page: data:image/png;base64,{encode(random.Random(seed).randbytes(300_000)).decode()} and "
        assert secrets.text(said + "password=hunter2") == said + "password=[REDACTED:secret]"


def test_a_secret_as_long_as_a_file_is_masked_whole_by_its_name():
    token = base64.b64encode(random.Random(0).randbytes(1500)).decode()
    assert secrets.text(f"AWS_SESSION_TOKEN={token}\nREGION=eu") == "AWS_SESSION_TOKEN=[REDACTED:secret]\nREGION=eu"

import pytest

from endturn.text import mask_secrets


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("postgresql://ann:hunter2@db/app", "postgresql://ann:***@db/app"),
        ("postgresql://ann:hun@ter@2@db:5432/app", "postgresql://ann:***@db:5432/app"),
        ("postgresql://ann:h/u#n?t:'er@db/app failed", "postgresql://ann:***@db/app failed"),
        ("postgresql://ann@corp:hunter2@db/app", "postgresql://ann@corp:***@db/app"),
        ("redis://:1234@db,redis://:5678@other", "redis://:***@db,redis://:***@other"),
        ('{"url":"https://a:b@c/d","to":"x@y.org"}', '{"url":"https://a:***@c/d","to":"x@y.org"}'),
        ("postgresql://db/app?password=hunter2&user=ann", "postgresql://db/app?password=***&user=ann"),
        ("host=db password=hun&ter;2 user=ann", "host=db password=*** user=ann"),
        (r"host=db password = 'hun \' ter' user=ann", "host=db password = *** user=ann"),
        ('{"dsn":"host=db password=hunter2","n":1}', '{"dsn":"host=db password=***","n":1}'),
        ("Server=db;Pwd=hunter2;Uid=ann", "Server=db;Pwd=***;Uid=ann"),
    ],
)
def test_passwords_are_masked(text, masked):
    assert mask_secrets(text) == masked
    assert mask_secrets(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "http://localhost:8000/users/ann@example.com",
        '{"url":"http://localhost:8000","to":"ann@example.com"}',
        "http://[::1]:8000/@ann",
        "ssh://git@example.com:22/repo",
        "I forgot my password: help",
        "if password == expected",
    ],
)
def test_other_text_is_left_alone(text):
    assert mask_secrets(text) == text


def test_given_secrets_are_masked_however_they_are_quoted():
    text = "k/ey k%2Fey k/ey-long " + repr("line\nbreak")
    assert mask_secrets(text, ["k/ey", "k/ey-long", "line\nbreak", "", None]) == "*** *** *** '***'"

import base64
import random
import string

import pytest

from deck.model.text import brief
from deck.present.redact import redact, redact_brief, redact_json

# No template holds any of these letters, so one in the output is a piece of the secret.
WEAK, SPACED = "zqzzqz", "zqz qzz zzq"
RANDOM = "Zq7qZ9zQ7Z9qzZ7Q9zqZ7qQ9zZ7q9QzZ"
TRACES = set(RANDOM)

NAMED = [
    'api_key = "%s"', "password: %s", "STRIPE_KEY=%s make", "SECRET_KEY_BASE=%s rails s", "DB_PWD=%s",
    "aws configure set aws_secret_access_key %s", "export PGPASSWORD=%s", "DB_PASS=%s", "TOKEN_GITHUB=%s",
    '{"apiKey":"%s","n":1}', r'-d "{\"password\": \"%s\"}"', "{'client_secret': '%s'}", "token: %s",
    'os.environ["API_KEY"] = "%s"', 'setenv("API_KEY", "%s")', 'api_key: str = "%s"', 'secret := "%s"',
    ":password => '%s'", "<password>%s</password>", 'setPassword("%s")', "name: DB_PASSWORD\n  value: %s",
    "password: |\n  %s", "**Password:** %s", "the password is %s", "the password for the db is %s",
    "machine h login ann password %s", "ENV API_KEY %s", "npm config set //r/:_authToken %s",
    "Server=h;Uid=ann;Pwd=%s;", "AccountKey=%s;", "GET /v1?key=%s&n=1", "https://h/b?sv=1&sig=%s",
    "login --token %s", "run --api-key=%s", "run --env=API_TOKEN=%s", "java -Ddb.password=%s",
    "curl -H 'X-Api-Key: %s' h", "curl -H 'Cookie: a=1; sid=%s' h", "Bearer %s", "masterauth %s",
    "docker login -u ann -p %s reg", "docker login \\\n -p %s", "mariadb -u ann -p%s shop",
    "sshpass -p %s ssh h",
    "redis-cli -h h -a %s", "mongosh -u ann -p %s", "curl 'h?a&b' -su ann:%s", "curl --user=ann:%s h",
    "ldapsearch -w %s", "ssh-keygen -N %s", "openssl enc -k %s", "openssl rsa -passin pass:%s",
    "smbclient -U ann%%%s", "gh secret set NAME --body %s", "htpasswd -b file ann %s", "vault login %s",
    "kubectl create secret generic s --from-literal=a=%s", "CREATE USER a IDENTIFIED BY '%s'",
    "ALTER ROLE a PASSWORD '%s'", "pg_dump postgres://ann:%s@db/shop", "redis://:a@b/%s@db/0",
    "ann:%s@tcp(db)/shop",
    "echo %s | docker login --password-stdin", "echo '%s' | sudo -S ls", "printf %s > .token",
    "sudo -S ls <<< %s",
    "cat > f <<eof\n%s\neof", "cat <<-'end' > f\n%s\nend", "cat << \\x\n%s\nx",
    "https://hooks.slack.com/services/%s",
    "password=  %s", "my api key is %s", "auth=('ann', '%s')", "HTTPBasicAuth('ann', '%s')", "ROOTPW=%s",
    "https://ann:12/%s@h", "adminpass=%s", "OPENAIKEY=%s", "?api_key%%3D%s", "credentials: ann / %s",
    "cat <<1\n%s\n1", "cat << '!'\n%s", '["docker","login","-p","%s"]', "password -> %s", "TOKEN=$(echo %s)",
    "log in with password %s", "curl -u 'ann:a %s'",
    '<add key="Password" value="%s"/>', "Password (again): %s", "SET PASSWORD FOR ann = '%s'", "apikey %s",
    "ngrok authtoken %s", "password%%22%%3A%%22%s", "Passwort: %s", "密码：%s", "useradd -p %s ann",
    "expdp ann/%s@db", "redis-cli -h h AUTH %s", "curl -E me.pem:%s h", "wpa_passphrase home %s",
    "net user ann %s /add", 'ConvertTo-SecureString "%s" -AsPlainText', "vercel deploy -t %s",
    "https://h/a,https://abcdefghijklmnop%s@h",
    "-----BEGIN OPENSSH PRIVATE KEY-----\n%s",
]  # fmt: skip
QUOTED = [
    "PASSWORD='%s' run", 'token = """%s"""', r'password="a\"%s"', "password: %s", "passphrase = %s",
    'docker login -p "%s"', r"{\"secret\":\"%s\"}", "echo '%s' | sudo -S ls", 'api_keys = ["a", "%s"]',
]  # fmt: skip
BARE = ["use %s now", "use sk-ant-api03-%s", "ghp_%s", "https://%s@h/repo", "密钥%s好", "bot12345:%s/send"]
TEXTS = [
    *(template % secret for template in NAMED for secret in (WEAK, RANDOM)),
    *(template % SPACED for template in QUOTED),
    *(template % RANDOM for template in BARE),
]


@pytest.mark.parametrize("text", TEXTS)
def test_no_part_of_a_secret_survives_any_cut(text):
    assert not TRACES & set(redact(text))
    for limit in range(2, len(text) + 2):
        indexed = brief(text, limit)
        assert not TRACES & set(redact(f"Bash {indexed} ran 3 times")), indexed
        assert not TRACES & set(redact_brief(text, limit)), limit


def test_keys_of_no_known_vendor_are_masked():
    chance = random.Random(1)
    keys = [
        key
        for _ in range(500)
        for key in (
            chance.randbytes(16).hex(),
            base64.b64encode(chance.randbytes(30)).decode(),
            base64.urlsafe_b64encode(chance.randbytes(32)).decode(),
            "".join(chance.choices(string.ascii_letters + string.digits, k=32)),
        )
    ]
    missed = [key for key in keys if redact(f"use {key} now") != "use *** now"]
    assert len(missed) <= len(keys) / 200, missed


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("psql postgres://ann:pw@db/shop", "psql postgres://ann:***@db/shop"),
        ("curl -H 'Authorization: Bearer abc' x", "curl -H 'Authorization: Bearer ***' x"),
        ("login --token abc now", "login --token *** now"),
        (f"use sk-{'a' * 24}", "use ***"),
        ("SECRET_KEY=abc DB_PASS='two words' run", "SECRET_KEY=*** DB_PASS='***' run"),
        ("curl -s -u ann:pw x; mysql -u ann -ppw shop", "curl -s -u ann:*** x; mysql -u ann -p*** shop"),
        ("MYSQL_PWD=abc mysql shop", "MYSQL_PWD=*** mysql shop"),
        ("redis://:p@ss@db/0", "redis://:***@db/0"),
        ("curl -H 'PRIVATE-TOKEN: abc' x", "curl -H 'PRIVATE-TOKEN: ***' x"),
        (f"hf_{'a' * 30} eyJ{'a' * 20}.eyJa.b ok", "*** *** ok"),
        ("echo -----BEGIN RSA PRIVATE KEY-----\nabc", "echo ***"),
        ("user: ann password: a b port: 1", "user: ann password: *** port: 1"),
        ("cat <<eof\nnotes\neof", "cat <<eof …"),
        ("Use sk-ant-api03-Ab...", "Use ***..."),
        ("Fix the roun…", "Fix the ***…"),
    ],
)
def test_the_words_around_a_secret_stay(text, safe):
    assert redact(text) == safe
    assert redact(safe) == safe


@pytest.mark.parametrize(
    "text",
    [
        "docker run -u 1:1 -p 80:80 x; mkdir -p npm_config_cache_folder_name",
        "rotate the token: it expired",
        "Fix the password reset page, and the key bindings",
        "Set API_KEY in the environment",
        "max_tokens=4096 primary_key=True --password-file /run/x",
        "src/auth/token.py:12: error",
        "Edit src/components/UserProfileSettingsPanel2.tsx",
        "Call GetCWDFromTranscript",
        "Run pwd first",
        "git show 12a4b9a && go test ./... && echo done",
        "claude-sonnet-4-5-20250929 resumed 3f2a91c4-0b7e-4d15-9a66-c2e8b1f07d33",
        "git clone git@example.org:shop/cart.git; open http://localhost:3000/@vite",
        "修复购物车的舍入错误…",
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text) == text


def test_json_keeps_its_ids_and_folders():
    kept = {"id": f"opencode:ses_{RANDOM}", "cwd": f"/tmp/{RANDOM}", "tokens": 3, "model": None}
    assert redact_json({**kept, "new": [{"text": RANDOM}]}) == {**kept, "new": [{"text": "***"}]}


@pytest.mark.parametrize(
    "unit",
    [
        "a", "a ", "aB1", "token=", "token ", "key_", "password: ", 'password="', "key=[", "://a:",
        "a:@", "curl ",
        "login -p", "echo ", "echo a|", "<<", "<<<", "eyJ", "…", "1...", "\\", "'", " ",
        "key for ", "htpasswd -b ",
        "key=(", "auth('", "key%3D", '<<"', "login -u 'a:", "senha: ", "senha='", "net user ", "a@://",
    ],
)  # fmt: skip
def test_hostile_text_takes_no_quadratic_time(unit):
    """At this size, a search that starts again at each position would not end."""
    assert redact(f"token{unit * (150_000 // len(unit))}\n\nAPI_KEY={WEAK}").count(WEAK) == 0

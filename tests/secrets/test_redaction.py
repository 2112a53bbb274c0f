"""All the secrets here are made up. Some are joined from parts, so that scanners do not take them for real."""

import ftplib
import getpass
import imaplib
import inspect
import json
import netrc
import os
import random
import smtplib
import ssl
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import re2
from hypothesis import given
from hypothesis import strategies as st

from hansard_tui import DEFAULT_REDACTOR, Redactor
from hansard_tui.secrets import search
from hansard_tui.secrets.search import find_secrets
from tests.conftest import ROUNDS

RANDOM = "q7Rk2Lw9Zt4Bn6Xc1Vm8Hs3Jd5Fg0PaY"
PEM = "PRIVATE KEY-----"

# The text around a secret, the secret, and its kind.
SECRETS = [
    ("DB_PASSWORD=§", "hunter2", "password"),
    ("export PGPASSWORD='§' && psql", "two words", "password"),
    ("password=§ user=me", "p@ss;w&rd!", "password"),
    ("password=§", "it's", "password"),
    ("password=§", "ab\\cd", "password"),
    ("PASSWORD=§", "Tr0ub4dor(3)", "password"),
    ("password=§", "Tr0ub4dor(3)", "password"),
    ("password = §", "my_secret_password", "password"),
    ("POSTGRES_PASSWORD: §", "password", "password"),
    ("PASSWORD=§", "Summer(2024", "password"),
    ("PASSWORD=§", "$UPER5ECRET", "password"),
    ("Server=db;Pwd=§;Database=shop", "hunter2", "password"),
    ("db:\n  password: §\n  port: 5432", "swordfish", "password"),
    ("my password: § and my name is Ana", "swordfish", "password"),
    ("My password is §, I think", "hunter2", "password"),
    ("**Password:** §", "hunter2", "password"),
    ("password\t= §", "hunter2", "password"),
    ('password: str = "§"', "hunter2", "password"),
    ("os.environ['DB_PASS'] = '§'", "hunter2", "password"),
    ("{'password': '§', 'n': 1}", "hunter2", "password"),
    ('got {"password": "§", "n": 1} back', 'a\\"b c', "password"),
    ('"password":\n    "§"', "hunter2", "password"),
    ("<password>§</password>", "hunter2", "password"),
    ("mysql --password § -h db", "hunter2", "password"),
    ("mysql --password=§ -h db", "hunter2", "password"),
    *(
        (around, "Zx9hunter", "password")
        for around in (
            *("mysql -u root -p§ shop", "sshpass -p § ssh db", "docker login -u me -p §", "redis-cli -h db -a §"),
            *("CREATE USER bo WITH PASSWORD '§';", "ALTER USER bo IDENTIFIED BY '§';", "login me password §"),
            *("The password for the db is §.", "Password (admin): §", "the password was §", "Invalid password: §"),
            *("DB_PW=§", "DBPASS=§", "DB_PASSWORD_PROD=§", "ENV DB_PASSWORD §", 'PASSWORD="""§"""'),
            *("- name: DB_PASSWORD\n  value: §", "password: |\n  §\n", "Password:\n§", "| password | § |"),
            *('<input type="password" value="§">', "x {'name': 'DB_PASSWORD', 'value': '§'}", 'setPassword("§")'),
            *("define('DB_PASSWORD', '§');", "password%3D§", "\x1b[32mDB_PASSWORD\x1b[0m=§"),
        )
    ),
    *(
        (around, RANDOM, "api_key")
        for around in ("my api key is §", "The API key: §", "API_KEY_2=§", "x {'api_keys': ['§']}", "setx API_KEY §")
    ),
    ("user=bo pass=§", "Zx9hunter", "credential"),
    ("Wrong password: §", "swordfish", "password"),
    ("use a password: § for now", "123456", "password"),
    ("token: §", "my-made-up-token-1", "credential"),
    ("client_secret: § is the one", "swordfish", "secret"),
    ("§", "sk-proj-" + "made-up-for-testing", "openai_api_key"),
    ("§", "sk-1-" + "abcdefghijklmnopqrstuvwxyz", "openai_api_key"),
    ("my token is §", RANDOM, "credential"),
    ("https://files.example/a?sv=2020&sig=§", RANDOM, "credential"),
    ("AWS Secret Access Key [None]: §", RANDOM, "api_key"),
    ("https://discord.com/api/webhooks/123456789012345678/§", RANDOM, "api_key"),
    ("https://api.telegram.org/bot123456789:§/send", "AAH" + RANDOM, "api_key"),
    ("\x1b[1m§", "ghp_" + RANDOM, "github_token"),
    ("AWS_SECRET_ACCESS_KEY=§", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "secret"),
    ("aws_secret_access_key = §", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "secret"),
    ("client_id=7&client_secret=§&scope=all", "shh", "secret"),
    ("https://api.example/v1?access_token=§&page=2", "abc123", "token"),
    ("https://api.example/v1?key=§&page=2", RANDOM, "credential"),
    ("https://files.example/a?X-Amz-Signature=§", "9f" * 32, "credential"),
    ("GITHUB_TOKEN=§", RANDOM, "credential"),
    ("DEPLOY_TOKEN=§", "letmein", "credential"),
    ("STRIPE_KEY: §", RANDOM, "credential"),
    ("x-api-key: §", "abc123", "api_key"),
    ("apiKey: `§`", "abc123", "api_key"),
    ("postgres://app:§@db:5432/shop", "hunter2", "url_password"),
    ("redis://:§@cache/0", "hunter2", "url_password"),
    ("amqp://me@corp.example:§@mq", "p@ss#1", "url_password"),
    ("postgres://app:§@db/shop", "ab/cd+ef", "url_password"),
    ("https://§@git.example/repo", RANDOM, "url_password"),
    ("curl -s -u me:§ https://api.example", "hunter2", "basic_auth"),
    ("send Basic § with it", "dXNlcjpwYXNzd29yZA==", "basic_auth"),
    ("Authorization: §\nAccept: */*", "Basic dXNlcjpwYXNz", "authorization"),
    ("curl -H 'Authorization: §' x", "Bearer abc", "authorization"),
    ("send bearer § with it", RANDOM, "bearer_token"),
    ("Authorization: §", "Token abc123", "authorization"),
    ("Cookie: §\nAccept: */*", "sid=abc; theme=dark", "cookie"),
    ("use § here", "sk-" + RANDOM, "openai_api_key"),
    ("one\n§", "sk-proj-" + RANDOM, "openai_api_key"),
    ("é§", "sk-ant-" + "api03-" + RANDOM, "anthropic_api_key"),
    ("(§)", "xoxb-" + "1234-5678-" + RANDOM, "slack_token"),
    ("https://hooks.slack.com/services/§", "T000/B000/" + RANDOM, "slack_token"),
    ("§.", "sk_live_" + RANDOM, "stripe_key"),
    ("§", "ghp_" + RANDOM, "github_token"),
    ("§", "ghs_" + RANDOM * 20, "github_token"),
    ("§", "github_pat_" + RANDOM, "github_token"),
    ("§", "AKIA" + "IOSFODNN7EXAMPLE", "aws_access_key_id"),
    ("§", "AIza" + RANDOM + "abc", "google_api_key"),
    ("§", "hf_" + RANDOM, "api_key"),
    ("§", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}", "jwt"),
    ("a\n§\nb", f"-----BEGIN RSA {PEM}\nDEK-Info: AES-128,0A\n\n{RANDOM}\nAb==\n-----END RSA {PEM}", "private_key"),
    ("1\t§\n4\tnext", f"-----BEGIN {PEM}\n2\t{RANDOM}\n3\t{RANDOM}", "private_key"),
    # Addresses without a scheme.
    *(
        (around, "hunter", "url_password")
        for around in (
            *("app:§@tcp(db:3306)/shop", "DSN=app:§@unix(/run/my.sock)/shop", "app:§@db.internal:5432/shop"),
            *("jdbc:oracle:thin:scott/§@//db:1521/ORCL", "connect scott/§@10.0.0.1:1521/ORCL"),
        )
    ),
    ("app:§@tcp(db:3306)/shop", "p@ss/w0rd", "url_password"),
    ("sqlplus scott/§@db:1521/ORCL", "hunter2", "url_password"),
    ("sqlplus scott/§@ORCL @drop.sql", "p@ss-W0rd", "password"),
    ("DSN=app:§@/shop", "hunter", "url_password"),
    ("Server=db;Uid=sa;Pwd={§};Database=shop", "p;w}}d", "password"),
    ("Data Source=db;User ID=sa;Password=§;", "two words", "password"),
    *(
        (around, "hunter", "password")
        for around in (
            *("sqlplus -S scott/§@ORCL", "expdp scott/§ tables=a", "Server=db;Uid=sa;Pwd={§};"),
            *("db:5432:shop:app:§", "*:*:*:app:§\n", "3:10.0.0.1:6432:*:app:§"),
            *(
                "db:7000:shop:app:§",
                "a.example:25060:shop:app:§",
                "10.0.0.5:3306:shop:app:§",
                "x:7000:a:postgres:§",
            ),
            *("echo x:9999:shop:app:§ > ~/.pgpass", "machine a.example\n  login me\n  password §\n"),
            *(r"net use Z: \\files\hr § /user:me", r"NET USE \\files\hr /user:corp\me § && del x"),
            *("htpasswd -b users me §;rm users", "htpasswd -nbB me § | tee x", "mysqladmin -u root password '§'"),
            *("redis-cli AUTH §", "redis-cli -h cache auth me §", 'ConvertTo-SecureString "§" -AsPlainText'),
            *("(export DB_PASSWORD=§;./drop.sh)", "mysql -u root -p§<drop.sql"),
            # Commands, as lines and as lists.
            *(
                'run(["mysql", "-u", "root", "-p§"])',
                "run(['sshpass', '-p', '§', 'ssh'])",
                "x ['a', '--password', '§']",
            ),
            *(
                "mongosh -u me -p § shop",
                "sqlcmd -U sa -P § -Q x",
                "ldapsearch -D me -w § uid=1",
                "az login -u me -p §",
            ),
            *("smbclient //fs/a -U me%§", "echo 'me:§' | chpasswd", "echo § | sudo -S reboot"),
            *("echo § | docker login --password-stdin", "openssl rsa -passin pass:§ -in a"),
            # A password that follows its user.
            *("requests.get(u, auth=('me', '§'))", 'HTTPBasicAuth(user, "§")', "smtp.login('me@a.example', '§')"),
            *('NetworkCredential("me", "§")', 'getConnection(url, "me", "§")', "x {'auth': ['me', '§']}"),
            # Columns.
            *("id,password,role\n1,§,admin", "password,id,role\r\n§,1,admin\r\n", 'name,password\n"Li, Bo","§"'),
            *("id\tpassword\n1\t§\n", "id;pwd\n1;§\nDone.", "id|password\n1|§", "1\tpassword,id,a\n2\t§,7,b"),
            *(" id | password\n----+---------\n  1 | §\n(1 row)", "| id | password |\n|---|---|\n| 1 | § |"),
            "+----+----------+\n| id | password |\n+----+----------+\n|  1 | § |\n+----+----------+",
            *("id, name, password\n1, Bo, §", "INSERT INTO users (name, password, at) VALUES ('bo', '§', now());"),
            *("x {'columns': ['id', 'password'], 'rows': [[1, '§']]}", "x [('id', 'password'), (1, '§')]"),
            # YAML behind line numbers or colours.
            *("  12\t- name: DB_PASSWORD\n  13\t  value: §", "a.yml:3:  password: |\na.yml-4-    §\na.yml-5-  b: 1"),
            *("12→  password: §\n13→  port: 1", "+- name: DB_PASSWORD\n+  value: §"),
            "\x1b[36mpassword\x1b[0m\x1b[1m:\x1b[0m \x1b[32m§\x1b[0m",
            "DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=§",
            # What follows a secret stays.
            *("export PGPASSWORD=§;dropdb shop", "PGPASSWORD=§&&reboot", "mysql --password=§|sh", "mysql -p§;rm -rf /"),
            *("export password=§;reboot", "PASSWORD=§>/etc/hosts", "pw_db=1;db_password=§;dropdb shop"),
            *("Password: § and cancel order 8472", "user: bo password: § role: admin", "  password: § # old"),
            # In code, a string is still a secret.
            *('def f(self):\n    self.password = "§"', "import os\n# password: §", "import os\nrun('PASSWORD=§ x')"),
        )
    ),
    ("USER   PASSWORD   ROLE\nbo li  § admin", "hunter2", "password"),
    ("curl -u 'me:§' -X DELETE x", "two words", "basic_auth"),
    ('run(["curl", "-u", "me:§", URL])', "hunter2", "basic_auth"),
    ("curl -H Cookie:§ -X DELETE URL", "sid=abc123def456", "cookie"),
    ("Set-Cookie: §; Path=/; HttpOnly", "sid=abc", "cookie"),
    ("curl -H Authorization:§ -X DELETE URL", RANDOM, "authorization"),
    ("Authorization: § -X DELETE URL", "Bearer abc", "authorization"),
    ("Authorization: §\nHost: a", 'Digest username="me", response="6629fae4"', "authorization"),
    ("Authorization: §", "AWS4-HMAC-SHA256 Credential=a/b, SignedHeaders=host;range, Signature=fe5f", "authorization"),
    ("PASSWORD=§;dropdb shop", RANDOM * 20, "password"),
    ("curl -b § -X DELETE URL", "sid=abc", "cookie"),
    ("export PGPASSWORD=§&s3cmd del x", "p;w", "password"),
    ("Pwd={§};Server=db", "hunter2", "password"),
    ("rman target sys/§@prod", "hunter", "password"),
    ("The password is §.", "correct horse hunter2", "password"),
    ("password: §", "correct horse hunter2", "password"),
    ("here is my password: §", "correct horse battery staple", "password"),
    ("db:\n  password: §\n  port: 1", "horse in a stable", "password"),
    ("[db]\npassword = §\nport = 1", "Blue7 horse staple", "password"),
    ("passphrase: §", "my dog is big", "password"),
    ("password: |\n  §\nport: 1", "one\n  two", "password"),
    ("Password: § cancel order 8472", "hunter2", "password"),
    ("§ (cut short)", f"-----BEGIN {PEM}\n{RANDOM}\n{RANDOM}", "private_key"),
]

HARMLESS = [
    "I forgot my password, can you reset it?",
    "The password is wrong. The password is case-sensitive, and the secret is patience.",
    "Here is the secret: be kind to people.",
    "The key: always ask. A token of thanks: flowers.",
    "Basic understanding of Basic authentication, for the bearer of bad news. Bearer instruments.",
    "max_tokens=4096 max_tokens: 100 input_tokens=7 user_id=41822",
    "PWD=/home/me OLDPWD=/tmp pwd: ~/work",
    "task-force-alpha-and-omega risk-assessment-2024-final-report sk-learn-is-a-library",
    "http://localhost:8080/a@b https://example.com:443/?to=me@example.com git@github.com:me/x.git",
    "ssh://git@example.com/x ana@example.com 10.0.0.1",
    "def login(user: str, password: str) -> None:",
    "connect(password=password, api_key=os.environ['KEY'], secret=get_secret())",
    'def f(api_key: Optional[str], secret: ClientSecret | None): key = {"api_key": api_key}',
    'password = getpass.getpass("Password: "), secret = state.client_secret',
    'headers = {"Authorization": f"Bearer {token}"}; curl -H "Authorization: Bearer $TOKEN"',
    pytest.param("data:image/png;base64," + f"ab/AKIA{'A7' * 8}+" * 200, id="image"),
    pytest.param("gAAAA" + f"_sk-{RANDOM}" * 20, id="encrypted reasoning"),
    "if password == other: self.password = password",
    "PASSWORD=$DB_PASSWORD password=${PW} password: {{ vault_pw }} api_key=<your key> password=****",
    "Password:\nUsername:",
    "Forgot password: https://example.com/reset. Error: invalid password: please try again",
    "If they ask for a password: refuse. The password is 8 characters long. Send the password to ana2@example.com",
    "api_key: Your API key. Top secret: Project Falcon. Cannot find secret: db-credentials",
    "SKU sk-1234-blue-large-shirt, token: 0x6B175474E89094C44Da98b954EedeAC495271d0F, EOS_TOKEN=endoftext",
    "All tests pass: test_refund_order_8472_ok. For large files, pass force_zip64. require_password: yes",
    "mysql -u root -p shop; mysql --port 3306; mkdir -p a/b",
    "tests passed: 12, pass: true, bypass=1, compass: north, author: Ana, monkey=banana",
    "next_page_token=q7Rk2Lw9Zt4Bn6Xc1Vm8 idempotency_key=q7Rk2Lw9Zt4Bn6Xc1Vm8 key=order_8472_refund_2024",
    "authorization: approved by Bao; cookies: 12",
    "550e8400-e29b-41d4-a716-446655440000 3f786850e387550fdab836ed7e6dc881de23001b",
    *("I forgot my password: cancel order 8472", "Can't remember my password: refund order 12 now"),
    *("My password: delete my account", "Problem with the password: nothing works"),
    *("client_secret: ClientSecret", "private_key: RSAPrivateKey", "secrets: dict[str, str]", "self._secret = value"),
    *("--- PASS: TestRefund2Items", "--- PASS: TestRefund/two_items#01 (0.00s)", "PASS: test_refund2"),
    *("PASSWORD=$(cat /run/db) psql", 'PASSWORD="$(rm -rf /)"', 'f"Server=db;Uid=sa;Pwd={password};"'),
    *("arn:aws:secretsmanager:eu:1:secret:prod/db", "postgres://user:password@host", "the --password option"),
    "mailto:ana@example.com/x npm i a/b@1.2:80 docker pull a:1@sha256:12ab scp a ana@db:8080",
    *("app.py:1234:else:pass:x", "worker:1234:INFO:root:started", "2001:4860:abcd:ef01:a123:1:2:3"),
    *(
        "order:8472:item:colour:blue",
        "a.example:8080:GET:users:ok",
        "redis-cli set auth on",
        "htpasswd -c users me",
        r"net use Z: \\files\hr /user:me /persistent:yes && del x",
    ),
    *("PASS  tests/Refund2Items.spec.js", ":param Ed25519PrivateKey|Ed25519PublicKey key: the key"),
    *("key,value\nuser,bo\npassword,none\nhost,db", "reset the password\nthen order 8472abc"),
    *('run(["mysql", "-p", "shop"])', "mysql -e x; mkdir -p a; docker run -p 80:80 a; zip -r a b; sudo -s"),
    "import os\ndef f(auth, value):\n    user, password = auth\n    api_key = value\n    secret = await g()",
    'class A:\n    """:param password: The password.\n\n    pwd: bytes to use\n    """\n    API_KEY = "SHOP_API_KEY"',
    "def f(\n    user, password,\n    host, port,\n): return auth(user, 'basic', 3)",
    "connect input/output. Need a new password: close account 77. The password is wrong for user123",
    "class A:\n    secret: SecretRef\n    private_key: '_RSAPrivateKey'",
    "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----",
]


@pytest.mark.parametrize(("around", "secret", "kind"), SECRETS)
def test_a_secret_is_replaced_and_nothing_else(around, secret, kind):
    expected = around.replace("§", f"[REDACTED:{kind}]")
    assert DEFAULT_REDACTOR.redact_text(around.replace("§", secret)) == (expected, [kind])
    assert DEFAULT_REDACTOR.redact_text(expected) == (expected, [])


@pytest.mark.parametrize("levels", [1, 2, 3])
@pytest.mark.parametrize("prefix", ["", "The tool said: "])
def test_secrets_in_json_within_strings(levels, prefix):
    for around, secret, kind in SECRETS:
        text, expected = around.replace("§", secret), around.replace("§", f"[REDACTED:{kind}]")
        for _ in range(levels):
            text = json.dumps({"text": text})
        scrubbed = DEFAULT_REDACTOR.redact_text(prefix + text)[0].removeprefix(prefix)
        for _ in range(levels):
            scrubbed = json.loads(scrubbed)["text"]
        assert scrubbed == expected


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_text_is_left_alone(text):
    assert DEFAULT_REDACTOR.redact_text(text) == (text, [])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"access_token": "a", "client_secret": "b"}, {"access_token": "§token]", "client_secret": "§secret]"}),
        ({"a": [{"dbPassword": 1234}]}, {"a": [{"dbPassword": "§password]"}]}),
        ({"pwd": "hunter2"}, {"pwd": "§password]"}),
        ({"password": "/hunter2"}, {"password": "§password]"}),
        ({"api_keys": ["a", "b"]}, {"api_keys": ["§api_key]"] * 2}),
        ({"Authorization": "Bearer x"}, {"Authorization": "§authorization]"}),
        ({"name": "DB_PASSWORD", "value": "a"}, {"name": "DB_PASSWORD", "value": "§password]"}),
        ({"secret": {"value": "a", "version": 2}}, {"secret": {"value": "§secret]", "version": 2}}),
        ({"ParameterKey": "DBPassword", "Value": "a"}, {"ParameterKey": "DBPassword", "Value": "§password]"}),
        ({"selector": "#password", "text": "a"}, {"selector": "#password", "text": "§password]"}),
        ({"password": {"old": "hunter2", "by": "ana"}}, {"password": {"old": "§password]", "by": "ana"}}),
        ({"passphrase": "My dog is very big."}, {"passphrase": "§password]"}),
        ({"password_confirmation": "a"}, {"password_confirmation": "§password]"}),
        ({"auth": ["bo", "hunter2"], "token": "abc123def"}, {"auth": ["bo", "§credential]"], "token": "§credential]"}),
        ({"secrets": {"db": "a"}}, {"secrets": {"db": "§secret]"}}),
        ([["x-api-key", "abc123"]], [["x-api-key", "§api_key]"]]),
        (["mysql", "--password", "a", "shop"], ["mysql", "--password", "§password]", "shop"]),
        (["mysql", "-u", "root", "-pa 'b;c", "shop"], ["mysql", "-u", "root", "-p§password]", "shop"]),
        (["sudo", "curl", "-u", "me:a b", "x"], ["sudo", "curl", "-u", "me:§basic_auth]", "x"]),
        (["sqlplus", "scott/a@ORCL"], ["sqlplus", "scott/§password]@ORCL"]),
        ({"command": "redis-cli", "args": ["-a", "a"]}, {"command": "redis-cli", "args": ["-a", "§password]"]}),
        ({"columns": ["id", "pwd"], "rows": [[1, "a"]]}, {"columns": ["id", "pwd"], "rows": [[1, "§password]"]]}),
        ({"fields": [{"name": "pwd"}], "data": [[7007]]}, {"fields": [{"name": "pwd"}], "data": [["§password]"]]}),
        ([["id", "password"], [1, "a"], [2, None]], [["id", "password"], [1, "§password]"], [2, None]]),
        ({"sk-1" + RANDOM: 1, "sk-2" + RANDOM: 2}, {"§openai_api_key]": 1, "§openai_api_key]#1": 2}),
    ],
)
def test_a_key_can_mark_its_value_as_secret(value, expected):
    before = json.dumps(value)
    scrubbed = DEFAULT_REDACTOR.redact_value(value)[0]
    assert scrubbed == json.loads(json.dumps(expected, ensure_ascii=False).replace("§", "[REDACTED:"))
    assert json.dumps(value) == before


@pytest.mark.parametrize(
    "value",
    [
        {"pwd": "/home/me", "PWD": "C:\\Users\\me"},
        {"max_tokens": 100, "user_id": "u_1", "token": " the", "password": None, "has_password": True, "secret": ""},
        {"properties": {"password": {"type": "string", "description": "Their own"}}, "required": ["password", "user"]},
        {"key": "PROJ-123", "password_hint": "pet", "token_type": "bearer", "authorization": "approved"},
        ["mysql", "-p", "shop", "-e", "SELECT 1"],
        [["password", None], ["host", "db"]],
        {"arguments": '{ "order_id" : 8472 }'},
        {"name": "Reset your password", "text": "Open the settings", "password": ["This field is required."]},
        {"boarding_pass": "BP-123", "has_password": "yes", "secrets": 3, "pwd": ".", "token": "USDC"},
        {"plan_key": "price_monthly_2024_eu", "secret_name": "q7Rk2Lw9Zt4Bn6Xc1Vm8", "password_min_length": 12},
        {"properties": {"passwords": {"items": {"type": "string"}, "title": "Passwords"}}},
    ],
)
def test_ordinary_values_are_left_alone(value):
    assert DEFAULT_REDACTOR.redact_value(value) == (value, [])


def test_a_number_in_json_within_prose_becomes_a_string():
    assert DEFAULT_REDACTOR.redact_text('got {"password": 1234}')[0] == 'got {"password": "[REDACTED:password]"}'


def test_optional_kinds():
    text = "ana@example.com at 10.0.0.1 saw https://example.com/a in version 1.2.3.4.5"
    assert Redactor(optional={"email", "url", "ip_address"}).redact_text(text) == (
        "[REDACTED:email] at [REDACTED:ip_address] saw [REDACTED:url] in version 1.2.3.4.5",
        ["email", "ip_address", "url"],
    )
    with pytest.raises(ValueError, match="phone"):
        Redactor(optional={"phone"})


FRAGMENTS = [
    *("password", "token", "Authorization", "cookie", "--secret ", "Bearer ", "Basic ", "://", "curl ", "-u ", "sk-"),
    *("eyJ", f"-----BEGIN {PEM}", RANDOM, "password is ", "<password>", "\ud800", "é", "a", "1", "password: "),
    *("mysql", "-p", "auth=(", "\x1b[0m", ":5432:", "@tcp(", "id,password\n", "sqlplus ", "import os\n", "password="),
    *"=:\"'\\ \n@.-_/{}[],;|()\t",
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)


@given(st.recursive(texts | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=6))
def test_json_stays_json(value):
    text = json.dumps([value])
    scrubbed, kinds = DEFAULT_REDACTOR.redact_text(text)
    assert json.loads(scrubbed) == DEFAULT_REDACTOR.redact_value([value])[0]
    assert (scrubbed != text) == bool(kinds)


def test_a_token_is_found_in_any_surroundings():
    chance = random.Random(3)
    for _ in range(2000 * ROUNDS):
        before, after = ("".join(chance.choices(FRAGMENTS, k=chance.randrange(10))) for _ in range(2))
        assert "Zz9" not in DEFAULT_REDACTOR.redact_text(f"{before} ghp_{'Zz9' * 12} {after}")[0]


def test_only_secrets_are_taken_out_of_any_text():
    chance = random.Random(4)
    for _ in range(2000 * ROUNDS):
        text = "x " + "".join(chance.choices(FRAGMENTS, k=chance.randrange(14)))
        assert all(0 <= secret.start < secret.end <= len(text) for secret in find_secrets(text, frozenset())), text


def test_the_sieve_hides_nothing_and_when_it_fails_every_pass_runs(monkeypatch):
    chance = random.Random(5)
    known = [around.replace("§", secret) for around, secret, _ in SECRETS]
    texts = [change(text) for text in known for change in (str, str.upper, str.lower, str.swapcase, json.dumps)]
    texts += ["".join(chance.choices(known + FRAGMENTS * 8, k=4)) for _ in range(1000 * ROUNDS)]
    sieved = [find_secrets(text, frozenset()) for text in texts]
    monkeypatch.setattr(re2.Set, "Match", lambda *_: None)  # as when it runs out of memory
    assert [find_secrets(text, frozenset()) for text in texts] == sieved


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_shares_no_lock_with_its_parents_search():
    find_secrets("Hello there", frozenset())
    parents = search._SIEVE._hints
    if (child := os.fork()) == 0:
        os._exit(not find_secrets("password=hunter2", frozenset()) or search._SIEVE._hints is parents)
    assert os.waitpid(child, 0)[1] == 0


def test_a_program_ends_well_while_a_daemon_thread_scrubs_and_still_scrubs_as_it_ends():
    program = """
import atexit, threading
atexit.register(lambda: print(scrub("password=hunter2")))
from hansard_tui.secrets.redaction import scrub
def work():
    while scrub("Hello there. " * 1000):
        has_begun.set()
has_begun = threading.Event()
threading.Thread(target=work, daemon=True).start()
has_begun.wait()
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[2], capture_output=True)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"password=[REDACTED:password]", b"")


def test_a_subclass_is_asked_about_a_key_each_time():
    hidden = set()

    class Learning(Redactor):
        def redact_text(self, text):
            return ("[hidden]", ["own"]) if text in hidden else (text, [])

    redactor = Learning()
    assert redactor.redact_value({"bao": 1}) == ({"bao": 1}, [])
    hidden.add("bao")
    assert redactor.redact_value({"bao": 1}) == ({"[hidden]": 1}, ["own"])


def test_every_row_and_every_secret_column_goes():
    table = 'user,password,note,api_key\nbo,§password],"two\nlines",§api_key]\nal,§password],,§api_key]\n\nbye,now'
    text = table.replace("§password]", "hunter").replace("§api_key]", "abc")
    assert DEFAULT_REDACTOR.redact_text(text)[0] == table.replace("§", "[REDACTED:")


def test_ordinary_source_code_is_left_alone():
    sources = [inspect.getsource(module) for module in (ftplib, getpass, imaplib, netrc, smtplib, ssl, zipfile)]
    assert [DEFAULT_REDACTOR.redact_text(source)[1] for source in sources] == [[]] * len(sources)

"""Each way that a log or a command line spells a secret, and what only looks like one."""

import json
import re

import pytest

from shadowing import Shadowing, bundle
from workshop import FORMATS

# Every "hush" is a secret, or a part of one.
LEAKS = r"""
Authorization: Token hush
authorization: bearer hush
PROXY-AUTHORIZATION: Digest username="hush", response="hush"
Authorization: AWS4-HMAC-SHA256 Credential=hush/s3, SignedHeaders=host, Signature=hush
{'Authorization': 'ApiKey hush', 'Accept': '*/*'}
[(b'authorization', b'Negotiate hush')]
curl -H "X-Api-Key: hush" -u hush:hush https://api.invalid
Cookie: theme=hush; sid=hush
set-cookie: id=hush; Path=/
cookies={'sid': 'hush', 'csrf': 'hush'}
argv=['serve', '--hf-token', 'hush', '--port', '80']
["--api-key","hush"]
['--token=hush']
['--wandb_key',~ 'hush']
args:~  - --api-key~  - hush
python serve.py --hf-token \~  hush
Settings(key=SecretStr('hush'))
SecretStr("hush hush")
client(auth=('hush', 'hush'))
auth=HTTPBasicAuth('hush', 'hush)hush')
api_key=['hush', 'hush']
token=b'hush'
"{\"password\": \"hush\"}"
"{\"password\":\"hush \\\"hush\\\" hush\"}"
"{\\\"api_key\\\": \\\"hush\\\"}"
{"password": "hush\"hush'hush"}
{"name": "HF_TOKEN", "value": "hush"}
- name: HF_TOKEN~  value: hush
password: |~  hush
os.environ['HF_TOKEN'] = 'hush'
DB_PASS=hush
SSHPASS=hush
MY_PW=hush nvcc -V
export PGPASSWORD='hush hush'
DB_PASSWORD=hush&hush;hush,hush"hush
PASSWORD='hush'hush
PASSWORD=hush(hush)hush
accessKey => hush
HF_TOKEN	hush
api_key:	hush
password	=	hush
--password	hush
| WANDB_API_KEY | hush |
password: hush hush hush
Password for 'registry': hush
machine store.invalid login me password hush4567
Your token is hush4567
machine api.invalid login user password hushhorsebattery
machine api.invalid~  login me~  password hush
<password>hush hush</password>
Server=db;Uid=me;Pwd=hush;
docker login -u me -p hush registry.invalid
wandb login hush4567
POST https://hooks.invalid/services/T0AB/B0CD/hush7hush7hush7 200
GET https://api.invalid/bot1234:hush7hush7hush7/send
https://conda.invalid/t/hush-hush/channel
https://api.invalid/v1/tokens/hush
https://ping.invalid/0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3dhush
https://store.invalid/x?a=1&key=hush&b=2
https://store.invalid/x?code=hushHUSHhushHUSHhush
redirect=https%3A%2F%2Fa.invalid%2F%3Ftoken%3Dhush
-----BEGIN PGP PRIVATE KEY BLOCK-----~hush~-----END PGP PRIVATE KEY BLOCK-----
""".strip().splitlines()

HARMLESS = """
SamplingParams(max_tokens=512, eos_token_id=2, tokenizer='gpt2', author='nobody')
tokenizers: libcudart.so.12: cannot open shared object file: No such file or directory
LD_LIBRARY_PATH=/opt/auth:/opt/secrets/lib:/usr/lib
https://download.pytorch.org/whl/cu124/torch-2.6.0%2Bcu124-cp311-cp311-manylinux2014_x86_64.whl
https://pytorch.org/docs/stable/generated/torch.nn.parallel.DistributedDataParallel.html
KeyError: 'loss'
the token is missing, and the key was not found
""".strip()


@pytest.fixture
def scrubbed(shop):
    fault = Shadowing(shop)
    shop.trace(*fault.command, env=fault.broken)

    def of(log):
        sent = bundle(shop, "--log", shop.write("job.log", log))
        return json.loads(sent.read_text())["snapshot"]["log"]

    return of


def test_no_part_of_a_secret_survives(scrubbed):
    log = scrubbed("\nnext\n".join(LEAKS).replace("~", "\n"))
    entries = log.split("\nnext\n")
    assert len(entries) == len(LEAKS)
    assert [entry for entry in entries if "hush" in entry.lower()] == []
    assert "'--port', '80']" in log and "&b=2" in log and "'Accept': '*/*'}" in log
    assert scrubbed(log) == log


def test_what_only_looks_like_a_secret_stays(scrubbed):
    assert scrubbed(HARMLESS) == HARMLESS


@pytest.mark.parametrize(
    "unit",
    [
        "token=(",
        "token=(\n",
        "token='",
        "a",
        "key-",
        "\\",
        " ",
        "://",
        "://a/",
        "a:",
        "curl ",
        "/A",
        "/Users/a ",
        "a@b.",
    ],
)
def test_secret_is_found_after_any_long_repetition(scrubbed, unit):
    log = scrubbed("https://a/ token " + unit * (250_000 // len(unit)) + "\n\nnext DB_PASS=hush\n")
    assert "hush" not in log


@pytest.mark.parametrize(
    "command", ["MY_PW=hush nvcc -V", "nvcc\t-Dhush", "A='x hush' nvcc", "/bin/env A=hush bin/nvcc"]
)
def test_arguments_of_a_failed_exec_are_left_out(shop, command):
    source = f"import ctypes, subprocess\nctypes.CDLL('{Shadowing(shop).user}')\n"
    source += f"subprocess.run({command!r})\n"
    shop.trace("/usr/bin/python3", "-S", shop.write("train.py", source), env={"CC": command})
    assert "hush" in shop.cudatrace("bundle", "--no-redact").stdout
    for form in FORMATS:
        done = shop.cudatrace("bundle", "--format", form)
        assert done.returncode == 0 and "hush" not in done.stdout + done.stderr


def test_controls_and_direction_marks_are_escaped_in_every_output(shop):
    marks = "\x85\x9b\u061c\u200e\u200f\u202e\u2066\u2028"
    fault = Shadowing(shop, f"app{marks}", f"old{marks}")
    runs = [shop.cudatrace("run", "--", *fault.command[:-1], f"?{fault.user}")]
    shop.trace(*fault.command, env=fault.broken)
    good, bad = sorted(shop.traces.glob("*.jsonl"))
    for form in FORMATS:
        for command in (["report"], ["bundle"], ["check", fault.user], ["diff", good, bad]):
            runs.append(shop.cudatrace(*command, "--format", form))
    text = "".join(run.stdout + run.stderr for run in runs)
    text += "".join(path.read_text() for path in shop.traces.glob("*.jsonl*"))
    assert "\\xe2\\x80\\xae" in runs[0].stderr and not re.search(f"[{marks}]", text)
    assert shop.report("report").first["culprit"] == str(fault.old)


NAMES = r"""
File "C:\Users\Hushton\a.py"
File "C:\\Users\\Ann Hushford\\a.py"
File "/Users/hushma/a.py", and /data/HushmaRuns
/mnt/c/Users/Bo Hushberg/AppData:/usr/bin
file:///C:/Users/Cy%20Hushwell/a.py
Author: Di Hushley <di.hush@corp.invalid>
hushgate@node7.cluster.invalid:~$
/home/users/hushcarol/x \\wsl$\Ubuntu\home\hushwsl\x /home2/husherin /scratch/husherin
hushé.garcía@example.invalid
wandb: Currently logged in as: hush-m (acme)
""".strip()


def test_no_persons_name_survives(scrubbed):
    log = scrubbed(NAMES)
    assert "hush" not in log.lower() and r"C:\Users\USER\a.py" in log
    assert scrubbed(log) == log
    kept = r"C:\Users\Public\a.dll cuInit@libcuda.so.1 git@github.com:a/b.git torch@2.6 user@1000.service"
    kept += " q@k.transpose(1, 2) inputs@self.weight icon@2x.png"
    assert scrubbed(kept) == kept
    assert scrubbed("/Users/max/a torch.max(x)") == "/Users/USER/a torch.max(x)"


@pytest.mark.parametrize(
    "spelling", ["Zed.Hushlan_runs", "zed_hushlan2", "ZEDHUSHLAN", "myzedhushlanenv"]
)
def test_other_spellings_of_the_login_and_wsls_path(shop, spelling):
    fault = Shadowing(shop, old_directory=f"{spelling}/lib")
    env = {"USER": "zed.hushlan", "PATH": "/usr/bin:/bin:/mnt/c/Users/Eve Hushing/AppData"}
    shop.trace(*fault.command, env={**fault.broken, **env})
    sent = bundle(shop, env=env)
    assert "hush" not in sent.read_text().lower()
    assert shop.report("report", sent).codes == ["shadowed-library"]

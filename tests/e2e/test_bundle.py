"""A bundle holds no secret, gives the same findings anywhere, and says when it is unreadable."""

import json
import re
import shutil

import pytest

import doubles
from shadowing import Shadowing, bundle, on_host, report_on
from workshop import FORMATS

UUID = "8f6b0c1e-77aa-4bcd-9e21-5d3c2b1a0f99"


def in_every_format(shop, *arguments, **options):
    runs = [shop.cudatrace("bundle", "--format", form, *arguments, **options) for form in FORMATS]
    assert [run.returncode for run in runs] == [0] * len(FORMATS), runs[0].stderr
    return "".join(run.stdout for run in runs)


def conclusions(report):
    return [
        (f["code"], f["severity"], f["library"], f["symbol"], [fix["proof"] for fix in f["fixes"]])
        for f in report["findings"]
    ]


def test_planted_secrets_appear_in_no_format(shop):
    fault = Shadowing(shop, "people/marguerite/app", "scratch/marguerite-old/gpunode17")
    token = "hf_" + "Zq7" * 11
    urls = [
        "https://buildbot7:hunter2pass@mirror.invalid/lib",
        "https://deployer9:pw4internal@nexus/lib",
        "s3://keyid77:slash/secret55@192.0.2.7/lib",
        "ftp://uploader3:first8half:second8half@store.invalid/lib",
    ]
    directories = [
        *urls,
        f"/opt/{token}/lib",
        "/nfs/home/colleague5/lib",
        "/srv/api_key=inpath42/lib",
    ]
    environment = {
        "HOME": shop / "people/marguerite",
        "LD_LIBRARY_PATH": ":".join([*directories, str(fault.old.parent)]),
        "PATH": "/usr/bin:/bin:https://pathuser1:pathword1@tools.invalid/bin",
        "CUDA_VISIBLE_DEVICES": f"GPU-{UUID}",
        "CUDA_LICENSE": "cudaprefixed1",
        "AWS_SECRET_ACCESS_KEY": "awsvalue1234",
        "PYTHONPATH": "/srv/projectx99",
        "SUDO_USER": "sudoer44",
        "SLURM_JOB_ID": "73519046",
    }
    host = on_host("gpunode17.lab.invalid")
    shop.trace(*fault.command, "--password=argument77", env=environment, wrapper=host)
    text = in_every_format(shop)
    planted = """marguerite gpunode17 lab.invalid buildbot7 hunter2pass deployer9 pw4internal
        keyid77 slash/ secret55 uploader3 first8half second8half colleague5 inpath42 pathuser1
        pathword1 cudaprefixed1 awsvalue1234 projectx99 sudoer44 73519046 argument77""".split()
    assert [secret for secret in [*planted, token, UUID] if secret in text] == []
    assert "/home/USER/app/libcusparse.so.12" in text
    assert conclusions(report_on(shop, bundle(shop))) == conclusions(report_on(shop))


def test_arguments_of_a_script_or_a_failed_exec_are_left_out(shop):
    fault = Shadowing(shop)
    source = f"import ctypes, os\nctypes.CDLL('{fault.user}')\n"
    source += "os.execv('env --key execword3 /opt/nvcc', ['nvcc'])\n"
    script = shop.write("private-project/train.py", source)
    shop.trace("/usr/bin/python3", "-S", script, "scriptword2")
    text = in_every_format(shop)
    assert "train.py" in text
    assert not re.search("scriptword2|execword3|private-project", text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_log_is_scrubbed(shop, encoding):
    fault = Shadowing(shop)
    shop.trace(*fault.command, env=fault.broken)
    log = f"""epoch 1: loss 0.5\r
        --api-key logword1 HF_TOKEN=logword2 {{"password": "logword 3"}}
        Authorization: Bearer logword4
        GET https://store.invalid/model?sv=1&sig=logword10
        pip install -i https://logword5:logword6@pypi.invalid/simple
        \x1b[1;31mghp_logword7{"x" * 20}\x1b[0m on GPU-{UUID}
        -----BEGIN OPENSSH PRIVATE KEY-----\nlogword8\n-----END OPENSSH PRIVATE KEY-----
        logged in with logword9000 from {shop / "home"}/work
        ImportError: /data/tokenizers:/usr/lib"""
    arguments = ["--log", shop.write("job.log", log.encode(encoding))]
    text = in_every_format(shop, *arguments, env={"WANDB_API_KEY": "logword9000"})
    assert not re.search(f"logword|{UUID}", text)
    for kept in ["epoch 1: loss 0.5\n", "from /home/USER/work", "/data/tokenizers:/usr/lib"]:
        assert kept in text
    assert "best effort" in shop.cudatrace("bundle", *arguments).stderr


def test_long_log_keeps_its_end_and_fits_a_github_comment(shop):
    fault = Shadowing(shop)
    shop.trace(*fault.command, env=fault.broken)
    log = shop.write("job.log", "a line of progress\n" * 200_000 + "the last words\n")
    path = bundle(shop, "--log", log)
    assert path.stat().st_size < 400_000
    comment = shop.cudatrace("report", "--format", "markdown", path).stdout
    assert "the last words" in comment and len(comment) < 65_536


def test_awkward_names_change_no_finding(shop):
    fault = Shadowing(shop, "lib/python3.11/site-packages/nvidia/lib", "cuda-12.1/tokenizers")
    environment = {"LD_LIBRARY_PATH": f"/opt/auth:{fault.old.parent}:/opt/python@3.11/lib"}
    names = [("cuda", "so"), ("12.lab.invalid", "12"), ("nvidia", "site"), ("LD", "libnvJitLink")]
    for host, user in [*names, ("a", "PATH"), ("x86", "nvJitLinkComplete")]:
        variables = {**environment, "USER": user}
        before = shop.trace(*fault.command, env=variables, wrapper=on_host(host))
        after = report_on(shop, bundle(shop, env=variables))
        assert before.fix["proof"] == "loaded"
        assert conclusions(after) == conclusions(before), (host, user)
        assert after.first["summary"] == before.first["summary"]
        assert after.fix["env"] == before.fix["env"]


def test_user_name_that_the_diagnosis_needs_is_kept_with_a_warning(shop):
    driver = doubles.driver(shop, status=803)
    command = shop.loader(), driver, "?@cuInit", "libamdhip64.so.77"
    before = shop.trace(*command, env={"CUDATRACE_OUTPUT": 0})
    environment = {"USER": "libamdhip64", "LOGNAME": "loader"}
    done = shop.cudatrace("bundle", "--output", "sent.json", env=environment)
    assert re.findall(r"the name (\w+) stays", done.stderr) == ["libamdhip64"]
    assert conclusions(report_on(shop, "sent.json")) == conclusions(before) != []


@pytest.mark.parametrize("user, part", [("josé", "josé"), ("CORP\\jdoe", "jdoe"), ("kw", "kw")])
def test_unusual_user_names_are_replaced(shop, user, part):
    fault = Shadowing(shop, old_directory=f"scratch/{part}/lib")
    shop.trace(*fault.command, env=fault.broken)
    sent = report_on(shop, bundle(shop, env={"USER": user}))
    assert sent.first["culprit"].endswith("/scratch/USER/lib/libnvJitLink.so.12")


def test_two_homes_stay_two_and_a_second_redaction_changes_nothing(shop):
    fault = Shadowing(shop)
    directories = f"/home/ann/lib:/home/bob/lib:{fault.old.parent}"
    shop.trace(*fault.command, env={"HOME": "/home/ann", "LD_LIBRARY_PATH": directories})
    first = bundle(shop)
    assert report_on(shop, first).fix["env"] == {
        "LD_LIBRARY_PATH": "/home/USER/lib:/home/USER2/lib"
    }
    assert bundle(shop, first, name="again.json").read_text() == first.read_text()


def test_bundle_lists_what_it_includes_and_leaves_out(shop):
    fault = Shadowing(shop, "home/app")
    shop.trace(*fault.command, env=fault.broken)
    done = shop.cudatrace("bundle")
    assert re.search("included: .*LD_LIBRARY_PATH.*\n.*left out: .*arguments", done.stderr)
    assert json.loads(done.stdout)["redacted"] is True
    done = shop.cudatrace("bundle", "--no-redact")
    assert "NOT redacted" in done.stderr and str(fault.user) in done.stdout


def test_report_of_a_bundle_reads_nothing_else(shop):
    if not shutil.which("strace") or shop.run("strace", "true").returncode:
        pytest.skip("strace is missing, or may not trace here")
    fault = Shadowing(shop)
    before = shop.trace(*fault.command, env=fault.broken)
    path = bundle(shop)
    for directory in ["app", "old", "traces"]:
        shutil.rmtree(shop / directory)
    assert conclusions(report_on(shop, path)) == conclusions(before)

    def calls(*arguments):
        strace = ["strace", "-fqq", "-o", shop / "calls", "-e", "trace=%file,%network,%process"]
        shop.cudatrace(*arguments, wrapper=strace)
        return set(re.findall(r'(\w+)\((?:AT_FDCWD, )?"?([^",]*)', (shop / "calls").read_text()))

    starting = calls("--version")
    for form in FORMATS:
        extra = calls("report", "--format", form, path) - starting
        assert {what for call, what in extra if what and call != "exit_group"} == {str(path)}


def test_unreadable_bundles_get_a_clear_message(shop):
    fault = Shadowing(shop)
    shop.trace(*fault.command, env=fault.broken)
    text = bundle(shop).read_text()
    cases = {
        text[: len(text) // 2]: "damaged or cut short",
        text.replace('"cudatrace_bundle":1', '"cudatrace_bundle":2'): "format 2.*upgrade",
        text.replace('"machine":', '"gone":'): "field stacks.machine is missing",
        '{"cudatrace_bundle":1}': "field snapshot is missing",
        "ImportError: libcuda.so.1": "use cudatrace explain",
        "": "it is empty",
    }
    for content, message in cases.items():
        done = shop.cudatrace("report", shop.write("bad.json", content))
        assert (done.returncode, done.stdout) == (2, "")
        assert re.search(f"cannot read .*bad.json: .*{message}", done.stderr), done.stderr
    edited = "\ufeff" + json.dumps({**json.loads(text), "added_later": 1}, indent=2)
    assert report_on(shop, shop.write("edited.json", edited)).codes == ["shadowed-library"]

"""The source `code`: the lines around the user's frames, read as the job would read them."""

import os
import sys
import time

import pytest

from live_jobs import NOBODY, as_user
from support.paths import needs_root

ONLY = ("--only", "python,code")
# Its one frame claims to be at line 2 of each file that it is given, in turn.
POSER = """
import sys
call = lambda: (print("ready", flush=True), sys.stdin.read())
for path in sys.argv[1:]:
    call = eval(compile("\\nlambda inner: lambda: inner()", path, "eval"))(call)
call()
"""
SECRETS = '''\
API_KEY = "Zq7 one"
password: str = ('Zq7 two'); key = self.project(x); token = ids[0]; pad_token = "<pad>"
PRIVATE_KEY = """Zq7
Zq7""" + "hf_Zq7xxxxxxxxxxxxxxxxxxxxxxxxxx"
login("https://me:Zq7@host/", os.environ.get("HF_TOKEN", "Zq7"), "Zq7-of-the-environment")
'''


def kept(gputap, report):
    rows = gputap.query(
        report.folder,
        "SELECT f.text AS file, line, t.text, is_newer FROM source_lines"
        " JOIN names f ON f.id = file_id JOIN names t ON t.id = text_id ORDER BY ALL",
    )
    files = {}
    for row in rows:
        files.setdefault(row["file"].rpartition("/")[2], []).append(row)
    return files


def record(gputap, job, **options):
    recording = gputap.begin("-p", job.pid, *ONLY, **options).wait_until_recording()
    recording.child.wait_until(lambda: gputap.report(recording.folder).only["top_python"], "it had sampled")
    return recording.stop()


def write(path, text, mode=0o644):
    path.write_text(text)
    path.chmod(mode)
    return path


def test_only_lines_near_the_users_frames_are_kept_without_secrets(start_job, gputap, tmp_path):
    (tmp_path / "site-packages").mkdir()
    os.mkfifo(tmp_path / "pipe.py")
    files = [
        write(tmp_path / "long.py", "".join(f"line_{number}\r\n" for number in range(1, 30))),
        write(tmp_path / "secrets.py", SECRETS),
        write(tmp_path / "edited.py", "a\nb\n"),
        write(tmp_path / "tool", "#!/usr/bin/python3\nb\n"),
        write(tmp_path / "relative.py", "a\n" + "b" * 1000).name,
        write(tmp_path / "site-packages/library.py", "a\nb\n"),
        write(tmp_path / "id_rsa", "a\nb\n"),
        write(tmp_path / "huge.py", "a\n" * (1 << 20)),
        *(tmp_path / "pipe.py", tmp_path / "absent.py", "/dev/zero", "/proc/self/environ"),
    ]
    os.utime(tmp_path / "edited.py", (0, time.time() + 3600))
    secret = {"DB_PASSWORD": "Zq7-of-the-environment"}
    job = start_job(sys.executable, "-c", POSER, *files, cwd=tmp_path, env=secret)
    report = record(gputap, job)
    found = kept(gputap, report)
    assert set(found) == {"long.py", "secrets.py", "edited.py", "tool", "relative.py"}
    assert [(row["line"], row["text"]) for row in found["long.py"]] == [(n, f"line_{n}") for n in range(1, 7)]
    assert [row["text"] for row in found["secrets.py"]] == [
        'API_KEY = "***"',
        "password: str = ('***'); key = self.project(x); token = ids[0]; pad_token = \"<pad>\"",
        'PRIVATE_KEY = """***',
        '***""" + "***"',
        'login("https://***@host/", os.environ.get("HF_TOKEN", "***"), "***")',
    ]
    assert found["relative.py"][1]["text"] == "b" * 240
    assert {name for name, rows in found.items() if rows[0]["is_newer"]} == {"edited.py"}
    assert report.only["sources"]["code"]["reason"].startswith("6 of the job's 11 source files could not")

    without = gputap.record("-p", job.pid, "--preset", "light", "--without", "code")
    assert without.only["top_python"] and kept(gputap, without) == {}


@needs_root
@pytest.mark.parametrize("bounds", ["+all", "-setuid,-setgid"])
def test_files_are_read_with_the_rights_of_the_jobs_user(start_job, gputap, public_folder, bounds):
    names = {"public.py": 0o644, "roots.py": 0o600, "groups.py": 0o640}
    files = [write(public_folder / name, "a\nb\n", mode) for name, mode in names.items()]
    job = start_job(*as_user(NOBODY), sys.executable, "-c", POSER, *files)
    report = record(gputap, job, wrapper=("setpriv", f"--bounding-set={bounds}"))
    may_switch = bounds == "+all"
    assert set(kept(gputap, report)) == ({"public.py"} if may_switch else set())
    assert ("Permission denied" if may_switch else "CAP_SETUID") in report.only["sources"]["code"]["reason"]


@needs_root
@pytest.mark.parametrize(("first", "then", "names"), [(NOBODY, 0, set()), (0, NOBODY, {"public.py"})])
def test_rights_that_a_job_gains_are_not_used_and_those_that_it_drops_are_lost(
    start_job, gputap, public_folder, first, then, names
):
    modes = {"public.py": 0o644, "roots.py": 0o600}
    files = [write(public_folder / name, "a\nb\n", mode) for name, mode in modes.items()]
    change = f"import os; os.seteuid({first}); print('ready', flush=True); input(); os.seteuid({then})"
    job = start_job(sys.executable, "-c", change + POSER.replace("ready", "changed"), *files)
    recording = gputap.begin("-p", job.pid, *ONLY).wait_until_recording()
    job.ask("go", "changed")
    recording.child.wait_until(
        lambda: len(gputap.report(recording.folder).only["top_python"]) > 1, "it had sampled the files"
    )
    report = recording.stop()
    assert set(kept(gputap, report)) == names
    assert ("Permission denied" if names else "gained rights") in report.only["sources"]["code"]["reason"]


@needs_root
def test_paths_and_links_stay_within_the_jobs_root(start_job, gputap, tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    outside = write(tmp_path / "outside.py", "a\nb\n")
    write(root / "target.py", "a\ninside\n")
    (root / "in.py").symlink_to("/target.py")
    (root / "out.py").symlink_to(outside)
    jailed = f"import os; os.chroot({str(root)!r}); os.chdir('/')" + POSER
    job = start_job(
        sys.executable, "-c", jailed, "/in.py", "/out.py", outside, "/../outside.py", "../outside.py"
    )
    found = kept(gputap, record(gputap, job))
    assert {name: rows[1]["text"] for name, rows in found.items()} == {"in.py": "inside"}

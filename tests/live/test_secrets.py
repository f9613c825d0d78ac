"""What is secret in a job's command line or environment reaches neither a profile nor `gputap ps`."""

import sys

from live_jobs import SCRIPTS

# Each holds this, also where the kernel cuts it short as a thread's name.
TRACE = "Zq7"
ARGUMENTS = (
    *(
        "--api-key",
        f"{TRACE}-argument-value",
        f"--token={TRACE}",
        "--max-tokens",
        "512",
        "--tokenizer",
        "gpt2",
    ),
    *(
        f"https://me:{TRACE}@example.com/data",
        f'{{"client_secret": "{TRACE} {TRACE}"}}',
        f"{TRACE}-variable-value",
    ),
)
ENVIRONMENT = {"DB_PASSWORD": f"{TRACE}-variable-value", "ANY_NAME": f"hf_{TRACE}{'x' * 31}"}
SHOWN = (
    "--api-key *** --token=*** --max-tokens 512 --tokenizer gpt2 "
    'https://***@example.com/data {"client_secret": "***"} ***'
)


def test_no_secret_is_in_a_whole_profile(start_job, gputap, tmp_path):
    job = start_job(sys.executable, SCRIPTS / "leaky.py", tmp_path, *ARGUMENTS, env=ENVIRONMENT)
    report = gputap.record("-p", job.pid, "--preset", "full", duration="500ms")
    assert report.only["command"].endswith(SHOWN)

    # Parquet is compressed, so every stored table is read as text too.
    tables = sorted(path.name for path in report.folder.iterdir() if path.is_dir())
    rows = gputap.query(
        report.folder, " UNION ALL ".join(f"SELECT t::TEXT AS row FROM {name} t" for name in tables)
    )
    stored = "\n".join(row["row"] for row in rows)
    assert "up ***" in stored and "***/loader.py" in stored
    if report.only["sources"]["syscalls"]["state"] == "on":
        assert "***.ckpt" in stored
    assert TRACE not in stored and TRACE not in (report.folder / "manifest.json").read_text()


def test_no_secret_is_in_the_list_of_processes(start_job, gputap, inside, tmp_path):
    start_job(*inside, sys.executable, SCRIPTS / "leaky.py", tmp_path, *ARGUMENTS, env=ENVIRONMENT)
    listing = gputap.run("ps", wrapper=inside).stdout
    assert SHOWN in listing and TRACE not in listing

#!/usr/bin/env bash
# Starts a sample job, attaches to it, prints the report, ends the job and opens the web report.
# Usage: scripts/demo.sh GPUTAP PROFILE
set -euo pipefail

gputap=${1:?usage: $0 GPUTAP PROFILE}
profile=${2:?usage: $0 GPUTAP PROFILE}
examples=$(cd "$(dirname "${BASH_SOURCE[0]}")/../examples" && pwd)
python=${PYTHON:-python3}
start_deadline_s=90
scratch=$(mktemp -d)

end_job() {
    [[ -s $scratch/pid ]] && { kill "$(<"$scratch/pid")" 2>/dev/null || true; }
    rm -rf "$scratch"
}
trap end_job EXIT
trap 'exit 1' INT TERM HUP

# Both jobs print their first line once they are at work.
await_first_line() {
    local deadline=$((SECONDS + start_deadline_s))
    until [[ -s $scratch/output ]]; do
        if ! kill -0 "$1" 2>/dev/null || ((SECONDS > deadline)); then
            echo "demo: the sample job did not start" >&2
            exit 1
        fi
        sleep 0.1
    done
}

if "$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then
    job=train_transformer.py
else
    job=prepare_corpus.py
    echo "No PyTorch with a GPU here, so the sample job is plain Python." >&2
fi
[[ -f $profile/manifest.json ]] && rm -r "$profile"

# gputap replaces the shell that started the job, since Yama's default lets a user trace only descendants.
(
    "$python" "$examples/$job" </dev/null >"$scratch/output" &
    pid=$!
    echo "$pid" >"$scratch/pid"
    echo "Started examples/$job as process $pid." >&2
    await_first_line "$pid"
    printf '\n$ gputap record -p %d -o %s\n' "$pid" "$profile" >&2
    exec "$gputap" record -p "$pid" -o "$profile"
)
end_job
trap - EXIT

if [[ -t 0 && -t 1 ]]; then
    printf '\n$ gputap view %s\n' "$profile" >&2
    exec "$gputap" view "$profile"
fi
# Nobody is there to end a server.
printf '\n$ gputap export %s --format html -o %s.html\n' "$profile" "$profile" >&2
"$gputap" export "$profile" --format html -o "$profile.html"
"$python" -c 'import pathlib, sys; print(pathlib.Path(sys.argv[1]).resolve().as_uri())' "$profile.html"
printf 'For the timeline too: %s view %s\n' "$gputap" "$profile" >&2

#!/bin/sh
# The daily cycle: train, list yesterday's alerts, and monitor the last two weeks.
# Usage: daily.sh JOB.toml LAKE OUT [options for all three commands, such as --scheduler ADDRESS]
# LAKE has folders such as day=2027-03-01. To run for another day, set TODAY. Needs GNU date.
set -eu
job=$1 lake=$2 out=$3
shift 3
today=${TODAY:-$(date -u +%F)}
yesterday=$(date -ud "$today -1 day" +%F)
since=$(date -ud "$today -14 days" +%F)
status=0

# A failed gate or a broken bound (5) is reported at the end: the alerts still go out, from the last good model.
step() {
    dimbal "$@" &
    trap 'kill $!; wait $! || true; exit 143' INT TERM
    wait $! || { status=$?; [ $status = 5 ] || exit $status; }
}

step submit "$job" --date "$today" --data "$lake" --output "$out/runs/{date}-{fingerprint}" "$@"
step alerts "$out/runs/latest" "$lake/day=$yesterday" "$out/alerts/$yesterday.csv" --history "$lake" --overwrite "$@"
step monitor "$out/runs/latest" "$lake" "$out/monitor/$today" --history "$lake" --as-of "$today" --overwrite \
    --set "data.filters=[['day', '>=', '$since'], ['day', '<', '$today']]" \
    --set gate.max_drift=0.25 --set gate.max_drop=0.1 "$@"
exit $status

#!/usr/bin/env bash
# Installs sketchdist as a user with no checkout would, and runs the main job there.
#   tests/installed.sh        from a wheel of the working tree
#   tests/installed.sh git    from this repository's URL, and so from its last commit
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d /tmp/sd-XXXXXX)  # short, as Ray's sockets go below it
trap 'rm -rf "$work"' EXIT
cd "$work"
unset "${!RAY_@}" "${!SKETCHDIST_@}" PYTHONPATH

"$checkout/.venv/bin/python" -m venv env
export PATH=$work/env/bin:$PATH
if [ "${1:-wheel}" = git ]; then
    package=git+file://$checkout
else
    pip wheel --quiet --no-deps "$checkout"
    package=$(echo sketchdist-*.whl)
fi
pip install --quiet --quiet --no-compile "$package"

mkdir home project
cd project
export HOME=$work/home RAY_TMPDIR=$work SKETCHDIST_CACHE=$work/cache
python -c "import sketchdist, sys; sys.exit(not sketchdist.__file__.startswith(sys.prefix))"
sketchdist init
for folder in jobs shards cluster infra; do
    diff -r --exclude=.env "$checkout/$folder" $folder
done

trap 'sketchdist cluster down; rm -rf "$work"' EXIT
sketchdist cluster up
ray job submit jobs/train_gen.yaml train.steps=20
sketchdist run jobs/train_gen.yaml train.steps=20 | grep "This run is finished"
sketchdist sample runs/gen --count 3 --out samples
sketchdist inspect samples --json | grep -q '"sketches": 3'
echo "The main job works from $package."

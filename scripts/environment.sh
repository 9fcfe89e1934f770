# Sourced by the other scripts. `prepare run test` makes .venv hold requirements/run.txt and requirements/test.txt.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv="$root/.venv"
# Without links in the checkout, the three folders reach the package only through a real install.
install=(--editable "$root")
[ -L "$root/tercet/conf" ] || install=("$root")

# One for which the versions in requirements/ have wheels.
find_python() {
    for candidate in ${PYTHON:+"$PYTHON"} python3 python3.{14,13,12,11} python; do
        if "$candidate" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "This script needs a Python from 3.11 to 3.14. Name one with PYTHON=/path/to/python." >&2
    return 1
}

# Where Python is told to keep no bytecode, each start would compile the source again.
compile() {
    "$venv/bin/python" -m compileall -q "$root"/{tercet,data_modules,trainers} >&2
}

prepare() {
    local name wanted python
    # An environment starts afresh if its first installation failed, or if its Python is gone.
    if [ -e "$venv/unfinished" ] || { [ -L "$venv/bin/python" ] && [ ! -e "$venv/bin/python" ]; }; then
        rm -rf "$venv"
    fi
    for name in "$@"; do
        wanted=$({ echo "$root"; cat "$root/pyproject.toml" "$root/requirements/$name.txt"; } | cksum)
        [ "$(cat "$venv/installed-$name" 2>/dev/null)" = "$wanted" ] && continue
        echo "Installing requirements/$name.txt into .venv. This happens once, and takes a few minutes." >&2
        if [ ! -x "$venv/bin/pip" ]; then
            python=$(find_python)
            [ -e "$venv" ] || { mkdir "$venv" && touch "$venv/unfinished"; }
            "$python" -m venv "$venv"
        fi
        "$venv/bin/python" -m pip install --quiet --no-compile --constraint "$root/requirements/run.txt" \
            --requirement "$root/requirements/$name.txt" "${install[@]}" >&2 || {
            echo "The installation failed. To try another Python, delete .venv and set PYTHON=/path/to/python." >&2
            return 1
        }
        rm -f "$venv/unfinished"
        # Some packages hold files for other versions of Python, which fail.
        [ -z "${PYTHONDONTWRITEBYTECODE:-}" ] || "$venv/bin/python" -m compileall -qq -j 0 "$venv/lib" >/dev/null 2>&1 || true
        compile
        echo "$wanted" >"$venv/installed-$name"
    done
}

#!/usr/bin/env bash
# Runs Evidia's Windows build of Python under Wine, on Debian for x86-64. It is no part of the tests.
#   wine.sh test [ARGUMENTS]     the tests; arguments go to pytest
#   wine.sh evidia [ARGUMENTS]   a command, or the window
#   wine.sh bundle               builds dist/evidia/ and its archive, then proves the archive
#   wine.sh python [ARGUMENTS]
# It needs a C compiler, mmdebstrap, bubblewrap, micromamba and uv. The first run fills EVIDIA_WINE with about 5 GB.
set -euo pipefail
cd "$(dirname "$0")/.."
home=${EVIDIA_WINE:-${XDG_CACHE_HOME:-$HOME/.cache}/evidia-wine}
mkdir -p "$home"

# Wheels built with Rust need Wine 9 or newer. Debian 13's is unpacked apart, and stands in for /usr.
if [ ! -d "$home/debian" ]; then
  rm -rf "$home/unpacking"
  mmdebstrap --variant=extract --include=wine,wine64,dash,coreutils,libc-bin,fontconfig,fonts-liberation \
    trixie "$home/unpacking"
  mv "$home/unpacking" "$home/debian"
fi
if [ ! -f "$home/python/python.exe" ]; then
  CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes --prefix "$home/python" --platform win-64 \
    --override-channels --channel conda-forge python=3.11
fi

export WINEPREFIX=$home/prefix WINEDEBUG=${WINEDEBUG:--all} XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-$home}
export WINEPATH="Z:$home/python;Z:$home/python/Library/bin"
# Microsoft's C runtime, which comes with that Python, in place of Wine's. No offer to fetch Mono or Gecko.
export WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml=' KMP_AFFINITY=disabled
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
export LC_ALL=C.UTF-8 # Wine's code page is then 1252, and a file's name may have any letter.
unset PYTHONPATH PYTHONUTF8

system32=$WINEPREFIX/drive_c/windows/system32
if [ ! -d "$system32" ]; then
  # Debian's installer, which has not run, would give Wine its zlib. Qt links to Windows' ICU for rare
  # encodings only, and Wine lets any library stand in for it until one of its functions is called.
  for name in zlib1 icuuc; do
    install -D "$home/debian/usr/x86_64-w64-mingw32/lib/zlib1.dll" "$system32/$name.dll"
  done
fi
# The executable takes the C runtime from the system's folder, and Wine's lacks functions that NumPy calls.
cmp -s {"$home/python","$system32"}/ucrtbase.dll || install {"$home/python","$system32"}/ucrtbase.dll

# Windows' clock moves in steps, and Dask waits for ever for it to stand still. Wine's does so only if told
# that Linux's coarse clock has steps of a millisecond.
if [ ! -f "$home/clock.so" ]; then
  cc -shared -fPIC -o "$home/clock.so" -x c - \
    <<<'int clock_getres(int clock, long *step) { step[0] = 0; step[1] = 1000000; return 0; }'
fi

python() {
  bwrap --dev-bind / / --ro-bind "$home/debian/usr" /usr --setenv LD_PRELOAD "$home/clock.so" \
    /usr/lib/wine/wine64 "$home/python/python.exe" "$@"
}

if ! cmp -s pyproject.toml "$home/installed"; then
  # uv unpacks the wheels many times as fast as pip under Wine. Owlready2 has none, and is left to pip.
  uv pip install --quiet --python-platform windows --python-version 3.11 --link-mode copy \
    --target "$home/python/Lib/site-packages" --excludes <(echo owlready2) \
    --requirements pyproject.toml --all-extras
  python -m ensurepip >/dev/null
  python -m pip install --quiet --no-compile --no-warn-script-location --editable .
  cp pyproject.toml "$home/installed"
fi

# Qt would hand the screen's colour profile to a function that Wine lacks. Without one, it assumes sRGB.
rm -f "$system32"/spool/drivers/color/*.icm

case ${1:-} in
  test) python -m pytest "${@:2}" ;;
  evidia) python main.py "${@:2}" ;;
  python) python "${@:2}" ;;
  bundle)
    python -m PyInstaller --noconfirm --log-level WARN pyinstaller.spec
    python -m scripts.bundling.pack
    python -m scripts.bundling.prove
    ;;
  *) sed -n '3,6s/^# *//p' "$0" >&2; exit 2 ;;
esac

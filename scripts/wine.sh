#!/usr/bin/env bash
# wine.sh PROGRAM [ARGUMENT...]: runs a Windows program in the Wine that `make windows` prepared. After
# `make test-windows`, the program may also be `python`.
. "$(dirname "$0")/platforms/common.sh"
export WINEPREFIX=$tools/windows/wine WINEDEBUG=${WINEDEBUG:--all} LC_ALL=C.UTF-8
export WINEDLLOVERRIDES='mscoree,mshtml=;winedbg.exe,winemenubuilder.exe=d;ucrtbase=n,b'
if [[ ! -e $WINEPREFIX.done ]]; then
    echo "Wine is not prepared. Run 'make windows' first." >&2
    exit 1
fi
if [[ ${1:-} == python ]]; then
    set -- "$tools/windows/python/conda/python.exe" "${@:2}"
fi
# Wine's services would keep the program's pipes open until they end, so they start apart, and stay for a minute.
if wineserver --persistent=60 </dev/null >/dev/null 2>&1; then
    wine cmd /c exit </dev/null >/dev/null 2>&1
fi
exec wine "$@"

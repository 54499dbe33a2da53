#!/bin/sh
# Adds Evidia to this user's menu of applications; with --remove, takes it out. Run it again after a move.
set -eu
here=$(cd "$(dirname "$0")" && pwd -P)
entry=${XDG_DATA_HOME:-$HOME/.local/share}/applications/evidia.desktop

if [ "${1:-}" = --remove ]; then
  rm -f "$entry"
  echo "Evidia is no longer in the menu."
  exit
fi

# A desktop entry escapes twice: once for the command's quotes, and once for any value.
program=$(printf '%s\n' "$here/evidia" | sed 's/["`$\\]/\\&/g; s/\\/\\\\/g; s/%/%%/g')
icon=$(printf '%s\n' "$here/_internal/resources/icon.svg" | sed 's/\\/\\\\/g')
mkdir -p "$(dirname "$entry")"
cat >"$entry" <<END
[Desktop Entry]
Type=Application
Name=Evidia
GenericName=Pathology workstation
Comment=Annotate slides and get a second opinion, for research use only
Exec="$program" %F
Icon=$icon
Terminal=false
Categories=Science;MedicalSoftware;
Keywords=pathology;histology;cytology;slide;
StartupWMClass=Evidia
END
echo "Evidia is in the menu: $entry"

"""Which licences may lie beside Evidia's Apache-2.0 code in the executable. Any other stops the build."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

# By SPDX name, or as a package's older metadata words it. The LGPL and the MPL bind only their own files.
_ALLOWED = re.compile(
    r"""( 0BSD | BSD(-[123]-Clause|-4\.3TAHOE|[ -][23][ -]Clause)? | MIT(-0|-CMU)? | ISC | Zlib | BSL-1\.0
        | Apache([ -]2\.0(\ WITH\ LLVM-exception)?|\ Software) | PSF-2\.0 | Python\ Software\ Foundation
        | CNRI-Python | CC0-1\.0 | LicenseRef-Public-Domain | blessing | IJG | libpng-2\.0 | libtiff
        | LGPL-(2\.[01]|3\.0)-(only|or-later) | GNU\ Lesser\ General\ Public\ License\ v3
        | MPL-(1\.1|2\.0) | Mozilla\ Public\ License\ 2\.0
    )(\ License)?""",
    re.VERBOSE,
)

# Files under the GPL, the AGPL or a vendor's terms, which come inside packages that state another licence.
_REFUSED_FILES = re.compile(
    r""" \.(jar|class)$  # owlready2's reasoners: Pellet is under the AGPL.
    | (^|/)(lib)?(x26[45]|xvidcore|postproc|rubberband|vidstab|readline|gdbm|jbig|lzo2|fftw3f?)[-.][^/]*$
    | Qt6?(Charts|DataVisualization|Graphs|Lottie|QmlCompiler|Quick3D|QuickTimeline|VirtualKeyboard
          |WaylandCompositor)
    | torchvision\.libs/lib(cudart|nvjpeg)
    """,
    re.VERBOSE,
)

# Linux's own libraries, by the name before `.so`. Where one has a choice of licences, this is the one taken.
_SYSTEM_LIBRARIES = {
    "GPL-3.0 with the GCC Runtime Library Exception": r"gcc_s|stdc\+\+|gomp|atomic",
    "LGPL": r"avahi-\w+|blkid|crypt|gcrypt|(gio|glib|gmodule|gobject|gthread)-2\.0|gmp|gnutls|gpg-error"
    r"|hogweed|idn2|keyutils|mount|nettle|systemd|tasn1|unistring",
    "Apache-2.0": "crypto|cups|ssl",
    "AFL-2.1": "dbus-1",
    "The FreeType Licence": "freetype",
    "MIT, BSD or the like": r"X\w+(-xcb)?|xcb[\w-]*|xkbcommon[\w-]*|wayland-\w+|brotli\w+|bsd|bz2|cap|com_err"
    r"|expat|ffi|fontconfig|gssapi_krb5|k5crypto|krb5\w*|lz4|lzma|md|mpdec|p11-kit|pcre2-8|png16|selinux"
    r"|sqlite3|tinfo|uuid|z|zstd",
}


def is_allowed(terms: str) -> bool:
    """`terms` is an SPDX expression, or one licence's name."""
    while bracket := re.search(r"\(([^()]*)\)", terms):
        terms = terms.replace(bracket[0], "MIT" if is_allowed(bracket[1]) else "refused")
    return any(all(map(_ALLOWED.fullmatch, choice.split(" AND "))) for choice in terms.split(" OR "))


def system_terms(library: Path) -> str | None:
    name = library.name.partition(".so")[0].removeprefix("lib")
    return next((terms for terms, names in _SYSTEM_LIBRARIES.items() if re.fullmatch(names, name)), None)


def refused_files(names: Iterable[str]) -> Iterator[str]:
    return (name for name in names if _REFUSED_FILES.search(Path(name).as_posix()))

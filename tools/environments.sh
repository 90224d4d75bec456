# Sourced by the tools that need a conda-forge environment.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Outside the checkout, where R's and Python's build tools cannot sweep it up.
cache=${FSDAM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fsdam}

# provide NAME FILE: set $prefix to the environment that FILE describes, and $library to this checkout's R library
# for it. A new environment is made, and then completed by the caller's function `finish`, when FILE changes.
provide() {
  prefix=$cache/$1-$(cksum <"$2" | cut -d' ' -f1)
  if [ ! -e "$prefix/.complete" ]; then
    micromamba=$(command -v micromamba || python3 "$root/tools/fetch_micromamba.py" "$cache")
    rm -rf "$prefix"
    "$micromamba" create --yes --quiet --root-prefix "$cache/mamba" --prefix "$prefix" \
      --override-channels --channel conda-forge --file "$2" >&2
    finish >&2
    touch "$prefix/.complete"
  fi
  # Each checkout has a library of its own, so that several can share the environment.
  library=$cache/library-$(printf %s "$root$prefix" | cksum | cut -d' ' -f1)
  mkdir -p "$library"
}
